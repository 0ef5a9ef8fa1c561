import type { Cluster } from '../../api/lifecycle/cluster.ts';
import type { Client } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import { ConfigMap, Node, Pod } from '../../kube/kinds.ts';
import { issueCertificate } from '../../pki/certificates.ts';
import { createClient } from '../../runtime/connection.ts';
import type { Lifecycle } from '../context.ts';
import type { Workload } from '../workloads.ts';
import { readAuthority } from './certificates.ts';
import { Etcd, type EtcdReport } from './etcd.ts';
import { membersOf, type Observation } from './health.ts';
import { withPodTls, type Gate } from './pod-tls.ts';
import { KUBEADM_CONFIG } from './workload-config.ts';

export type CredentialCache = WeakMap<
  Workload,
  { credentials: Record<'ca' | 'cert' | 'key', string>; renewAt: number }
>;

const CALL = { timeoutMs: 8000 };
const CREDENTIAL_REUSE_MS = 3_600_000;
const NODE_LABELS = {
  matchExpressions: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
};
const POD_LABELS = { matchLabels: { tier: 'control-plane' } };

/**
 * One reconcile's access to a workload cluster. It has a connection of its own, because one that lasts may be stuck
 * with the API server of a Machine whose etcd member has just been removed.
 */
export class Inspection implements Gate {
  readonly client: Client;
  readonly clock: Gate['clock'];
  readonly #lifecycle: Lifecycle;
  readonly #cluster: Cluster;
  readonly #workload: Workload;
  readonly #cache: CredentialCache;

  constructor(lifecycle: Lifecycle, cluster: Cluster, workload: Workload, cache: CredentialCache) {
    this.client = createClient(lifecycle.scope, workload.config);
    this.clock = lifecycle.clock;
    this.#lifecycle = lifecycle;
    this.#cluster = cluster;
    this.#workload = workload;
    this.#cache = cache;
  }

  /** What the control plane looks like, or why that is not known. `kubeadm init` is done once it has stored its settings. */
  async observe({
    isInitialized,
    hasStackedEtcd,
  }: Record<'isInitialized' | 'hasStackedEtcd', boolean>): Promise<Observation | string> {
    try {
      if (!isInitialized && !(await this.client.find(ConfigMap, KUBEADM_CONFIG, CALL))) {
        return 'kubeadm init has not finished';
      }
      const [{ items: nodes }, { items: pods }] = await Promise.all([
        this.client.list(Node, { ...CALL, labels: NODE_LABELS }),
        this.client.list(Pod, { ...CALL, namespace: 'kube-system', labels: POD_LABELS }),
      ]);
      return { nodes, pods, reports: hasStackedEtcd ? await this.#reports(pods) : undefined };
    } catch (error) {
      return messageOf(error);
    }
  }

  async etcd(): Promise<Etcd> {
    let entry = this.#cache.get(this.#workload);
    if (!entry || entry.renewAt <= this.clock.now()) {
      const authority = await readAuthority(this.#lifecycle, this.#cluster, 'etcd');
      const request = { commonName: 'fleetkeel', usages: ['client' as const], days: 1 };
      const { certificate: cert, key } = await issueCertificate(authority, request, this.clock.now());
      entry = {
        credentials: { ca: authority.certificate, cert, key },
        renewAt: this.clock.now() + CREDENTIAL_REUSE_MS,
      };
      this.#cache.set(this.#workload, entry);
    }
    return new Etcd(this, entry.credentials);
  }

  /** kubeadm issues all of a machine's certificates at once, so that of its API server stands for them. */
  certificatesExpiry(node: string, port: number): Promise<number> {
    const tls = { ca: this.#workload.config.ca, servername: 'kubernetes' };
    return withPodTls(this, { component: 'kube-apiserver', node, port }, tls, (socket) =>
      Date.parse(socket.getPeerCertificate().valid_to),
    );
  }

  async #reports(pods: Pod[]): Promise<Map<string, EtcdReport | string>> {
    const etcd = await this.etcd();
    const nodes = pods.flatMap(({ metadata, spec }) =>
      metadata.name === `etcd-${spec?.nodeName}` ? (spec?.nodeName ?? []) : [],
    );
    const ask = async (): Promise<Map<string, EtcdReport | string>> =>
      new Map(
        await Promise.all(
          nodes.map(async (node) => [node, await etcd.report(node).catch(messageOf)] as const),
        ),
      );
    const reports = await ask();
    // A member that joins between two answers makes them differ, and that must not show as an outage.
    const isMuddled =
      typeof membersOf(reports) === 'string' &&
      [...reports.values()].some((each) => typeof each !== 'string');
    return isMuddled ? ask() : reports;
  }
}
