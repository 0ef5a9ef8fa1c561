import type { ClusterAffinity } from '../../api/policy/placement.ts';
import type { Target } from '../../api/work/binding.ts';
import { compareText } from '../../kube/json.ts';
import { listOf } from '../../delivery/wording.ts';
import { assign, targetsOf } from './assign.ts';
import { candidatesFor, type Candidate } from './candidates.ts';
import { divide } from './divide.ts';
import { isDivided, totalOf, weightsOverruleSpread, type Misfit, type Request } from './request.ts';
import { spread } from './spread.ts';

export interface Schedule {
  /** In order of name. */
  targets: Target[];
  affinityName?: string | undefined;
  /** Why nothing fits. The targets are then those of the last placement. */
  problem?: Misfit | undefined;
}

type Group = ClusterAffinity & { affinityName?: string };

/** Which members get a template, and with how many replicas. Making a copy leave its member is `evict`'s to decide. */
export function schedule(request: Request): Schedule {
  const misfits: Misfit[] = [];
  for (const group of groupsToTry(request)) {
    const { affinityName } = group;
    const outcome = scheduleIn(group, request);
    if (Array.isArray(outcome)) return { targets: outcome, affinityName };
    misfits.push(affinityName ? { ...outcome, message: `${affinityName}: ${outcome.message}` } : outcome);
  }
  const reason = misfits.some((misfit) => misfit.reason === 'Unschedulable')
    ? 'Unschedulable'
    : 'NoClusterFit';
  const targets = lastPlacement(request, { grows: reason === 'NoClusterFit' });
  const sentences = [
    ...misfits.map(({ message }) => message),
    ...(targets.length > 0 ? ['The last placement stays'] : []),
  ];
  return { targets, affinityName: request.affinityName, problem: { reason, message: sentences.join('. ') } };
}

/** The previous targets that are still members, with the replicas that the template now has. */
export function lastPlacement(request: Request, { grows }: { grows: boolean }): Target[] {
  const { identity, replicas, placement, members, previous } = request;
  const names = new Set(members.map(({ metadata }) => metadata.name));
  const kept = previous
    .filter(({ name }) => names.has(name))
    .toSorted((left, right) => compareText(left.name, right.name));
  if (!replicas || !isDivided(placement)) return kept.map(({ name }) => ({ name, replicas }));
  if (totalOf(kept) === replicas || (totalOf(kept) < replicas && !grows)) return kept;
  return targetsOf(
    divide(replicas, new Map(kept.map((target) => [target.name, target.replicas || 1])), identity),
    request,
  );
}

/** A change in the fleet is met from the group in use onwards, so that nothing goes back by itself. */
function groupsToTry({ placement, affinityName, occasion }: Request): Group[] {
  const groups = placement.clusterAffinities ?? [];
  if (groups.length === 0) return [placement.clusterAffinity ?? {}];
  const start =
    occasion === 'fleet'
      ? Math.max(
          0,
          groups.findIndex((group) => group.affinityName === affinityName),
        )
      : 0;
  return [...groups.slice(start), ...groups.slice(0, start)];
}

function scheduleIn(group: Group, request: Request): Target[] | Misfit {
  const { candidates, obstacles } = candidatesFor(request, group);
  if (candidates.length === 0) {
    return { reason: 'NoClusterFit', message: explainNoFit(group, obstacles, request) };
  }
  const chosen = isToBeSpread(candidates, request) ? spread(candidates, request) : candidates;
  const outcome = Array.isArray(chosen) ? assign(chosen, request) : chosen;
  if (Array.isArray(outcome) || obstacles.length === 0) return outcome;
  return { ...outcome, message: `${outcome.message} (${listOf(obstacles)})` };
}

/** Divided replicas that all still have their member stay there, whatever a new spread would prefer. */
function isToBeSpread(candidates: Candidate[], { placement, replicas, occasion }: Request): boolean {
  if (!placement.spreadConstraints?.length || weightsOverruleSpread(placement)) return false;
  return !(
    occasion === 'fleet' &&
    isDivided(placement) &&
    Boolean(replicas) &&
    totalOf(candidates) === replicas
  );
}

function explainNoFit({ clusterNames = [] }: Group, obstacles: string[], { members }: Request): string {
  if (obstacles.length > 0) return `No member that the policy selects can be used: ${listOf(obstacles)}`;
  if (members.length === 0) return 'The fleet has no members; add one with "fleetkeel join"';
  const unknown = clusterNames.filter((name) => !members.some(({ metadata }) => metadata.name === name));
  const cause =
    unknown.length > 0
      ? `there is no member named ${unknown.join(' or ')}`
      : 'compare it with "kubectl get clusters --show-labels"';
  return `No member matches the policy's clusterAffinity: ${cause}`;
}
