import { ClusterManagementAddOn, ManagedClusterAddOn, optsOut } from '../../api/add-on/add-on.ts';
import { LABELS } from '../../api/add-on/keys.ts';
import { POLICY_ADD_ON } from '../../api/admission/keys.ts';
import { Cluster } from '../../api/cluster/cluster.ts';
import { isReady } from '../../delivery/member.ts';
import type { Client } from '../../kube/client.ts';
import { poll } from '../../kube/clock.ts';
import { Namespace } from '../../kube/kinds.ts';
import { isBeingDeleted, typeMeta, type KubeObject } from '../../kube/object.ts';
import { findCondition } from '../../runtime/conditions.ts';

const AT = { name: POLICY_ADD_ON };
const WAIT_LIMIT_MS = 180_000;

const isOut = (cluster: Cluster): boolean => optsOut(cluster, POLICY_ADD_ON);

/** Asks for the add-on on these members, or with none on all that there are and will be. Gives those that get it now. */
export async function enablePolicy(
  fleet: Client,
  management: Client,
  names: string[],
): Promise<{ members: Cluster[]; optedOut: string[] }> {
  const isKnown =
    (await management.discovery.find(ClusterManagementAddOn)) &&
    (await management.find(ClusterManagementAddOn, AT));
  if (!isKnown) {
    throw new Error(
      `${management.name} has no add-on ${POLICY_ADD_ON}; "fleetkeel init" or "fleetkeel up" adds it`,
    );
  }
  const all = (await fleet.list(Cluster)).items.filter((cluster) => !isBeingDeleted(cluster));

  if (names.length === 0) {
    await management.patch(ClusterManagementAddOn, AT, {
      metadata: { labels: { [LABELS.automatic]: 'true' } },
    });
    return {
      members: all.filter((cluster) => !isOut(cluster)),
      optedOut: all.filter(isOut).map(({ metadata }) => metadata.name),
    };
  }

  const unknown = names.filter((name) => !all.some(({ metadata }) => metadata.name === name));
  if (unknown.length > 0) {
    throw new Error(
      `The fleet has no member ${unknown.join(', ')}; "fleetkeel status" lists those that it has`,
    );
  }
  const members = all.filter(({ metadata }) => names.includes(metadata.name));
  for (const member of members) {
    const { name } = member.metadata;
    if (isOut(member)) {
      await fleet.patch(
        Cluster,
        { name },
        { metadata: { labels: { [LABELS.optOutPrefix + POLICY_ADD_ON]: null } } },
      );
    }
    await createIfAbsent(management, { ...typeMeta(Namespace), metadata: { name } });
    await createIfAbsent(management, {
      ...typeMeta(ManagedClusterAddOn),
      metadata: { namespace: name, ...AT },
    });
  }
  return { members, optedOut: [] };
}

async function createIfAbsent(client: Client, object: KubeObject): Promise<void> {
  if (await client.find(object, object.metadata)) return;
  await client.create(object).catch(async (error: unknown) => {
    // The hub may have been quicker.
    if (!(await client.find(object, object.metadata))) throw error;
  });
}

export interface Progress {
  member: string;
  isAway: boolean;
  /** Why its controller does not run yet. */
  problem: string | undefined;
}

/** Waits for the members that are ready, for a few minutes at most. */
export async function awaitControllers(management: Client, members: Cluster[]): Promise<Progress[]> {
  let progress: Progress[] = [];
  async function areAllRunning(): Promise<boolean> {
    const { items } = await management.list(ManagedClusterAddOn, {
      fields: `metadata.name=${POLICY_ADD_ON}`,
    });
    const addOns = new Map(items.map((addOn) => [addOn.metadata.namespace, addOn]));
    progress = members.map((cluster) => {
      const member = cluster.metadata.name;
      return { member, isAway: !isReady(cluster), problem: problemOf(addOns.get(member)) };
    });
    return progress.every(({ isAway, problem }) => isAway || !problem);
  }
  await poll(areAllRunning, { timeoutMs: WAIT_LIMIT_MS });
  return progress;
}

function problemOf(addOn: ManagedClusterAddOn | undefined): string | undefined {
  const [available, configured, progressing] = ['Available', 'Configured', 'Progressing'].map((type) =>
    findCondition(addOn?.status, type),
  );
  if (available?.status === 'True') return undefined;
  return (
    (configured?.status === 'False' ? configured : progressing)?.message ??
    'The hub has not acted on it; is it running?'
  );
}
