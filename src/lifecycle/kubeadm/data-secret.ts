import type { KubeadmConfig } from '../../api/kubeadm/config.ts';
import type { Cluster } from '../../api/lifecycle/cluster.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import type { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { Secret } from '../../kube/kinds.ts';
import { secretText } from '../../kube/secrets.ts';
import type { Lifecycle } from '../context.ts';
import { ownerName, save } from '../ownership.ts';
import type { Workload } from '../workloads.ts';
import { clusterSecret, pathsOf, readPair } from './certificates.ts';
import { withSources } from './sources.ts';
import { createToken, extendToken, lifeLeft, newToken, TOKEN_CHECK_MS, TOKEN_LIFE_MS } from './tokens.ts';
import { needsToken, userData, type Ingredients, type Role } from './user-data.ts';

// The Secret with a config's user data, and the life of the token in it. The token is kept there too, under `token`,
// and not in the config's spec, which far more people may read.

/** One config, and what it is for. */
export interface Subject {
  lifecycle: Lifecycle;
  config: KubeadmConfig;
  cluster: Cluster;
  version: string;
}

// Just written, a token has a little less than its whole life left, and must not be written again.
const EXTEND_BELOW_MS = TOKEN_LIFE_MS - TOKEN_CHECK_MS / 2;

/** A Machine's data is made once: its machine may have booted from it at any time since. */
export async function createData(subject: Subject, role: Role): Promise<void> {
  const { lifecycle, config } = subject;
  const token = role !== 'init' && needsToken(config.spec) ? newToken() : undefined;
  const secret = await dataSecret(subject, role, token);
  // In this order, a crash leaves only a token that nobody knows, and that expires.
  if (token) await createToken(workloadOf(subject).client, token, lifecycle.clock.now());
  await lifecycle.client.create(secret);
}

/** Keeps the token of a Machine that has not joined yet valid, however long its machine takes to boot. */
export async function keepTokenValid(subject: Subject, machine: Machine): Promise<void> {
  const { client, clock } = subject.lifecycle;
  const ours = secretText(await client.find(Secret, subject.config.metadata), 'token');
  const token = ours ?? givenToken(subject.config);
  if (!token) return;
  const workload = workloadOf(subject);
  const left = await lifeLeft(workload.client, token, clock.now());
  if (left !== undefined) {
    if (left < EXTEND_BELOW_MS) await extendToken(workload.client, token, clock.now());
    return;
  }
  // It expired while the hub was down. Or the Machine joined long ago, and only its status was lost.
  const { providerID } = machine.spec;
  const mayHaveJoined = providerID && (!workload.nodes || workload.nodeWith(providerID));
  if (ours && !mayHaveJoined) await createToken(workload.client, ours, clock.now());
}

/**
 * A pool's data serves machines that do not exist yet, so it follows the config. Its token is replaced at half its
 * life, so that a machine's user data soon holds nothing of value; but not while machines are booting with it.
 */
export async function maintainPoolData(subject: Subject, pool: MachinePool): Promise<void> {
  const { lifecycle, config } = subject;
  const { client, clock } = lifecycle;
  const stored = await client.find(Secret, config.metadata);
  if (stored && ownerName(stored, config) !== config.metadata.name) {
    throw new Error(`Secret ${config.metadata.name} exists and is not this config's; rename one of the two`);
  }
  const isOurs = needsToken(config.spec);
  const current = isOurs ? secretText(stored, 'token') : givenToken(config);
  const left = current ? await lifeLeft(workloadOf(subject).client, current, clock.now()) : undefined;
  const isBooting = (pool.status?.nodeRefs?.length ?? 0) < (pool.spec.replicas ?? 1);
  const isSpent = isOurs && (left === undefined || (!isBooting && left < TOKEN_LIFE_MS / 2));
  const token = isSpent ? newToken() : current;

  const secret = await dataSecret(subject, 'worker', isOurs ? token : undefined);
  if (token && isSpent) await createToken(workloadOf(subject).client, token, clock.now());
  else if (token && (isBooting || !isOurs) && (left ?? Infinity) < EXTEND_BELOW_MS) {
    await extendToken(workloadOf(subject).client, token, clock.now());
  }
  await (stored ? save(client, stored, { ...stored, data: secret.data }) : client.create(secret));
}

async function dataSecret(subject: Subject, role: Role, token: string | undefined): Promise<Secret> {
  const { lifecycle, config, cluster, version } = subject;
  const spec = await withSources(lifecycle, config, cluster);
  const purposes =
    role === 'worker' ? (['ca'] as const) : pathsOf(spec.clusterConfiguration).map(([purpose]) => purpose);
  const pairs: Ingredients['pairs'] = Object.fromEntries(
    await Promise.all(
      purposes.map(async (purpose) => [purpose, await readPair(lifecycle, cluster, purpose)]),
    ),
  );
  const value = userData({ role, spec, cluster, version, pairs, token });
  return clusterSecret(cluster, config.metadata.name, config, { value, format: 'cloud-config', token });
}

/** A user's own, or one that upstream's provider put there. */
function givenToken({ spec }: KubeadmConfig): string | undefined {
  return spec?.joinConfiguration?.discovery?.bootstrapToken?.token || undefined;
}

function workloadOf({ lifecycle, cluster }: Subject): Workload {
  const workload = lifecycle.workloads.find(cluster.metadata);
  if (workload) return workload;
  throw new Error(
    `Cluster ${cluster.metadata.name} has no kubeconfig Secret, with which to make a bootstrap token`,
  );
}
