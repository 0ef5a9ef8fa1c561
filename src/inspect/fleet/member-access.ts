import type { Cluster } from '../../api/cluster/cluster.ts';
import { PUBLISHED_ADDRESS } from '../../connect/gateway/ends.ts';
import { throughGateway } from '../../connect/gateway/kubeconfig.ts';
import { isPull, isReady, memberConfig } from '../../delivery/member.ts';
import { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { messageOf } from '../../kube/errors.ts';
import { ConfigMap, Secret } from '../../kube/kinds.ts';

/** A member that answers, or why none does. */
export type Reached = { client: Client; config: ClusterConfig } | { problem: string };

const FIRST_CONTACT_MS = 5000;
const CALL_MS = 15_000;

/** Reaches members as the user can: with the hub's credentials if they may read those, or else through the tunnel. */
export class MemberAccess {
  readonly #fleet: Client;
  readonly #fleetConfig: ClusterConfig;
  readonly #reached = new Map<string, Promise<Reached>>();
  #gateway: Promise<ConfigMap | undefined> | undefined;

  constructor(fleet: Client, fleetConfig: ClusterConfig) {
    this.#fleet = fleet;
    this.#fleetConfig = fleetConfig;
  }

  reach(cluster: Cluster): Promise<Reached> {
    const reached = this.#reached.get(cluster.metadata.name) ?? this.#tryRoutes(cluster);
    this.#reached.set(cluster.metadata.name, reached);
    return reached;
  }

  async close(): Promise<void> {
    for (const reached of await Promise.all(this.#reached.values())) {
      if ('client' in reached) reached.client.close();
    }
  }

  async #tryRoutes(cluster: Cluster): Promise<Reached> {
    if (!isReady(cluster)) return { problem: 'it is not ready' };
    const routes = [
      ...(isPull(cluster) ? [] : [() => this.#direct(cluster)]),
      () => this.#tunnelled(cluster),
    ];
    const problems: string[] = [];
    for (const route of routes) {
      let client: Client | undefined;
      try {
        const config = await route();
        client = new Client(config, { timeoutMs: CALL_MS });
        await client.request({
          path: '/version',
          action: 'ask for the version',
          timeoutMs: FIRST_CONTACT_MS,
        });
        return { client, config };
      } catch (error) {
        client?.close();
        problems.push(messageOf(error));
      }
    }
    return { problem: problems.join('; ') };
  }

  async #direct(cluster: Cluster): Promise<ClusterConfig> {
    const { secretRef } = cluster.spec;
    const config = memberConfig(cluster, secretRef && (await this.#fleet.find(Secret, secretRef)));
    if (typeof config === 'string') throw new Error(config);
    return config;
  }

  async #tunnelled({ metadata }: Cluster): Promise<ClusterConfig> {
    const published = (await (this.#gateway ??= this.#fleet.find(ConfigMap, PUBLISHED_ADDRESS)))?.data;
    if (!published?.server?.startsWith('https://')) throw new Error('the hub has published no proxy');
    const proxy = { server: published.server, ca: published['ca.crt'] };
    return throughGateway({ member: metadata.name, proxy, fleet: this.#fleetConfig });
  }
}
