import type { Cluster } from '../api/cluster/cluster.ts';
import { isReady } from '../delivery/member.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { amountsOf, formatAmounts } from '../members/resources.ts';
import { findCondition } from '../runtime/conditions.ts';

export interface MemberSummary {
  name: string;
  ready: boolean;
  /** Why it is not ready. */
  message: string | undefined;
  mode: string;
  version: string | undefined;
  nodes: { ready: number; total: number };
  /** What the nodes offer, less what pods request. */
  free: Record<string, string>;
}

export function summariseMember(cluster: Cluster): MemberSummary {
  const { kubernetesVersion, nodeSummary, resourceSummary } = cluster.status ?? {};
  const taken = [resourceSummary?.allocated, resourceSummary?.allocating].map((quantities) =>
    amountsOf(quantities),
  );
  const free = [...amountsOf(resourceSummary?.allocatable)].map(([name, amount]) => {
    const left = taken.reduce((rest, amounts) => rest - (amounts.get(name) ?? 0n), amount);
    return [name, left > 0n ? left : 0n] as const;
  });
  return {
    name: cluster.metadata.name,
    ready: isReady(cluster) ?? false,
    message: isReady(cluster) ? undefined : whyNotReady(cluster),
    mode: cluster.spec.syncMode,
    version: kubernetesVersion,
    nodes: { ready: nodeSummary?.readyNum ?? 0, total: nodeSummary?.totalNum ?? 0 },
    free: formatAmounts(new Map(free)),
  };
}

function whyNotReady(cluster: Cluster): string {
  if (isBeingDeleted(cluster)) return 'It is leaving the fleet';
  return findCondition(cluster.status, 'Ready')?.message ?? 'The hub has not looked at it yet';
}
