import { isEnforcementKind } from '../../api/admission/keys.ts';
import type { Cluster } from '../../api/cluster/cluster.ts';
import type { ClusterAffinity } from '../../api/policy/placement.ts';
import { freeResources, isAway } from '../../delivery/member.ts';
import { compareText } from '../../kube/json.ts';
import type { Amounts } from '../../kube/resources.ts';
import { matchesAffinity } from './affinity.ts';
import { strategyOf, type Request } from './request.ts';
import { expiriesOn, untolerated } from './taints.ts';
import { groupsOf, topologiesOf } from './topology.ts';

/** A member that may get the template. */
export interface Candidate {
  name: string;
  cluster: Cluster;
  /** It has the template already. */
  isCurrent: boolean;
  /** The replicas that it has now. */
  replicas: number;
  /** How many replicas it could have in all, those included. */
  capacity: number;
}

/** What keeps a template off a member. The text follows the member's name. */
export interface Obstacle {
  reason: 'Tainted' | 'KindNotServed' | 'NoSpreadGroup' | 'NotProbed';
  text: string;
}

/** The members that may get the template, best first, and why each other one that the affinity selects may not. */
export function candidatesFor(
  request: Request,
  affinity: ClusterAffinity,
): { candidates: Candidate[]; obstacles: string[] } {
  const { members, previous, placement, occasion, replicas = 0 } = request;
  const shares = new Map(previous.map((target) => [target.name, target.replicas ?? 0]));
  const heedsRoom =
    replicas > 0 &&
    (Boolean(placement.spreadConstraints?.length) ||
      ['DynamicWeight', 'Aggregated'].includes(strategyOf(placement)));
  const candidates: Candidate[] = [];
  const obstacles: string[] = [];

  for (const cluster of members.filter((member) => matchesAffinity(affinity, member))) {
    const { name } = cluster.metadata;
    const share = shares.get(name);
    const obstacle = share === undefined ? obstacleFor(cluster, request) : missingGroup(cluster, request);
    const capacity = (share ?? 0) + (heedsRoom ? roomOn(cluster, request.requests) : 0);
    if (obstacle) obstacles.push(`${name} ${obstacle.text}`);
    else if (occasion === 'rebalance') {
      candidates.push({ name, cluster, isCurrent: false, replicas: 0, capacity });
    } else candidates.push({ name, cluster, isCurrent: share !== undefined, replicas: share ?? 0, capacity });
  }

  const isAvoided = ({ cluster }: Candidate): number =>
    Number(Boolean(untolerated(cluster, 'PreferNoSchedule', request)));
  return {
    obstacles: obstacles.toSorted(compareText),
    candidates: candidates.toSorted(
      (left, right) =>
        Number(right.isCurrent) - Number(left.isCurrent) ||
        isAvoided(left) - isAvoided(right) ||
        right.capacity - left.capacity ||
        compareText(left.name, right.name),
    ),
  };
}

/** What keeps a template off a member that its affinity selects, and that does not have it yet. */
export function obstacleFor(cluster: Cluster, request: Request): Obstacle | undefined {
  return missingGroup(cluster, request) ?? obstacleToEntry(cluster, request);
}

function missingGroup(cluster: Cluster, { placement }: Request): Obstacle | undefined {
  const topology = topologiesOf(placement).find((each) => groupsOf(cluster, each).length === 0);
  if (!topology) return undefined;
  return {
    reason: 'NoSpreadGroup',
    text: `has no ${topology.label ? `label ${topology.label}` : topology.field}`,
  };
}

/** What keeps a template off a member that does not have it yet. None of it makes one leave. */
function obstacleToEntry(cluster: Cluster, request: Request): Obstacle | undefined {
  const { kind, gettingKind, now } = request;
  // A member that cannot enforce a policy must show in its status, and so is sent it all the same.
  if (isEnforcementKind(kind)) return undefined;
  const taint =
    untolerated(cluster, 'NoSchedule', request) ??
    expiriesOn(cluster, request).find(({ at }) => at <= now)?.taint;
  if (taint) return { reason: 'Tainted', text: `has the taint ${taint.key}` };
  const served = cluster.status?.apiEnablements;
  if (!served) return { reason: 'NotProbed', text: 'has not answered yet' };
  const serves = served
    .find(({ groupVersion }) => groupVersion === kind.apiVersion)
    ?.resources?.some((resource) => resource.kind === kind.kind);
  return serves || gettingKind?.has(cluster.metadata.name)
    ? undefined
    : { reason: 'KindNotServed', text: `does not serve ${kind.kind} in ${kind.apiVersion}` };
}

/** How many more replicas fit into a member's free resources, taken as one pool. */
function roomOn(cluster: Cluster, requests: Amounts): number {
  if (isAway(cluster)) return 0;
  const free = freeResources(cluster);
  const counts = [...requests]
    .filter(([, amount]) => amount > 0n)
    .map(([resource, amount]) => Number((free.get(resource) ?? 0n) / amount));
  return Math.min(...counts, 2 ** 31);
}
