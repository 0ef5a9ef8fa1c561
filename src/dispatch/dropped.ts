import type { Placement } from '../api/policy/placement.ts';
import type { Target } from '../api/work/binding.ts';
import { memberOf } from '../delivery/names.ts';
import { removalOf } from '../delivery/removal.ts';
import { sameJson } from '../kube/json.ts';
import type { Dropped, Memory } from './history.ts';
import { matchesAffinity } from './scheduling/affinity.ts';
import type { Move } from './scheduling/evict.ts';
import type { Request } from './scheduling/request.ts';
import type { Situation } from './situation.ts';

// The brake must tell a member that an edit dropped from one that scaling left without a share, also after the
// binding has moved on. And undoing such an edit must find the placement that it left.

/** The record, if any of its members still has a copy that has not been let go. */
export function stillDropped(dropped: Dropped | undefined, { works }: Situation): Dropped | undefined {
  if (!dropped) return undefined;
  const standing = new Set(
    works.filter((work) => !removalOf(work)).map(({ metadata }) => memberOf(metadata.namespace)),
  );
  const members = dropped.members.filter((member) => standing.has(member));
  return members.length > 0 ? { ...dropped, members } : undefined;
}

/** The request as it would be if the edit had never been made. */
export function asBefore(dropped: Dropped, request: Request, scheduledFor: string): Request {
  return {
    ...request,
    previous: dropped.from,
    affinityName: dropped.affinityName,
    occasion: dropped.scheduledFor === scheduledFor ? 'fleet' : 'edit',
  };
}

export function bringsBack({ members }: Dropped, { targets, problem }: Move): boolean {
  return !problem && targets.some(({ name }) => members.includes(name));
}

/** The record after a move. Members that were evicted have their tasks, and are not in it. */
export function droppedBy(
  move: Move,
  request: Request,
  { dropped, scheduledFor }: Pick<Memory, 'dropped' | 'scheduledFor'>,
  lastRules: Placement | undefined,
): Dropped | undefined {
  const { previous, placement, occasion, affinityName, members } = request;
  const isGone = (member: string): boolean =>
    !move.targets.some(({ name }) => name === member) &&
    !move.evicted.some((eviction) => eviction.member === member);
  const affinity =
    placement.clusterAffinities?.find((group) => group.affinityName === affinityName) ??
    placement.clusterAffinity ??
    {};
  const isRoutine = ({ name }: Target): boolean =>
    occasion !== 'fleet' &&
    sameJson(lastRules, placement) &&
    members.some((cluster) => cluster.metadata.name === name && matchesAffinity(affinity, cluster));

  const newly = previous
    .filter((target) => isGone(target.name) && !isRoutine(target))
    .map(({ name }) => name);
  const all = [...new Set([...(dropped?.members.filter(isGone) ?? []), ...newly])].toSorted();
  if (all.length === 0) return undefined;
  return { ...(dropped ?? { from: previous, affinityName, scheduledFor }), members: all };
}
