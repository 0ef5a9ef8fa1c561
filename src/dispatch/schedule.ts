import type { Cluster } from '../api/cluster/cluster.ts';
import type { Placement } from '../api/policy/placement.ts';
import type { Target } from '../api/work/binding.ts';
import { compareText } from '../kube/json.ts';
import { matchesAffinity } from './affinity.ts';
import { divide } from './divide.ts';

export interface ScheduleInput {
  /** The template's identity, which breaks ties. */
  identity: string;
  /** Undefined for a kind that has none. */
  replicas: number | undefined;
  placement: Placement;
  members: Cluster[];
  previous: Target[];
  /** A member whose share falls to zero stays a target. */
  keepsEmptyShares?: boolean;
}

export interface Schedule {
  /** In order of name. */
  targets: Target[];
  /** Why no member fits. The targets are then those of the last placement. */
  problem?: string;
}

export function isDivided(placement: Placement): boolean {
  return placement.replicaScheduling?.replicaSchedulingType === 'Divided';
}

/** Which members get a template, and with how many replicas. Readiness plays no part: an outage moves nothing. */
export function schedule(input: ScheduleInput): Schedule {
  const { placement, members, previous } = input;
  const candidates = members.filter((member) => matchesAffinity(placement.clusterAffinity ?? {}, member));
  if (candidates.length > 0) return { targets: assign(input, weightsOf(candidates, input)) };

  const names = new Set(members.map(({ metadata }) => metadata.name));
  const kept = previous.filter(({ name }) => names.has(name));
  return {
    targets: assign(input, new Map(kept.map(({ name, replicas }) => [name, replicas || 1]))),
    problem: explainNoFit(input, names) + (kept.length > 0 ? '. The last placement stays' : ''),
  };
}

/** A member's weight is the highest among the rules that match it. If no rule matches any member, all weigh the same. */
function weightsOf(candidates: Cluster[], { placement, replicas }: ScheduleInput): Map<string, number> {
  const divides = isDivided(placement) && replicas !== undefined;
  const rules = (divides && placement.replicaScheduling?.weightPreference?.staticWeightList) || [];
  const weighted = candidates.flatMap((member) => {
    const weights = rules
      .filter(({ targetCluster }) => matchesAffinity(targetCluster, member))
      .map(({ weight }) => weight);
    return weights.length > 0 ? [[member.metadata.name, Math.max(...weights)] as const] : [];
  });
  return new Map(weighted.length > 0 ? weighted : candidates.map(({ metadata }) => [metadata.name, 1]));
}

function assign(
  { identity, replicas, placement, previous, keepsEmptyShares }: ScheduleInput,
  weights: Map<string, number>,
): Target[] {
  const names = [...weights.keys()].toSorted(compareText);
  if (replicas === undefined || !isDivided(placement)) return names.map((name) => ({ name, replicas }));
  const running = names.filter((name) => previous.some((target) => target.name === name));
  if (replicas === 0) {
    // Scaling to zero is an update, not a removal.
    return (running.length > 0 ? running : names).map((name) => ({ name, replicas }));
  }
  const shares = divide(replicas, weights, identity);
  return names
    .map((name) => ({ name, replicas: shares.get(name) }))
    .filter((target) => target.replicas !== 0 || (keepsEmptyShares && running.includes(target.name)));
}

function explainNoFit({ placement }: ScheduleInput, members: Set<string>): string {
  if (members.size === 0) return 'The fleet has no members; add one with "fleetkeel join"';
  const unknown = placement.clusterAffinity?.clusterNames?.filter((name) => !members.has(name)) ?? [];
  const cause =
    unknown.length > 0
      ? `there is no member named ${unknown.join(' or ')}`
      : 'compare it with "kubectl get clusters --show-labels"';
  return `No member matches the policy's clusterAffinity: ${cause}`;
}
