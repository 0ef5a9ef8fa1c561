import type { Cluster } from '../../api/cluster/cluster.ts';
import type { PurgeMode } from '../../api/policy/failover.ts';
import type { Target } from '../../api/work/binding.ts';
import { isAway, isReady } from '../../delivery/member.ts';
import { findCondition } from '../../runtime/conditions.ts';
import { isDivided, type Request } from './request.ts';
import { schedule, type Schedule } from './schedule.ts';
import { expiriesOn } from './taints.ts';

/** A copy that should leave its member. */
export interface Eviction {
  member: string;
  reason: 'TaintUntolerated' | 'ApplicationFailure' | 'Displaced';
  message: string;
  purgeMode: PurgeMode;
  /** A person's taint asks for it, so it needs only that the template still runs somewhere. */
  isOrdered: boolean;
}

export interface History {
  /** When each copy that is unhealthy became so. */
  unhealthySince: ReadonlyMap<string, number>;
  /** The members on which a copy failed before. It does not go back to one while others will do. */
  failedOn: readonly string[];
}

export interface Move extends Schedule {
  evicted: Eviction[];
  /** Those that should leave and have nowhere to go, and so stay. */
  stuck: Eviction[];
  /** When the outcome may change although nothing else does. */
  recheckAt: number;
}

// Members that were cut off together come back within moments of each other. The first must not get everything.
const SETTLE_MS = 5000;

/** Schedules a template away from the members that it must leave, but only if there is somewhere for it to go. */
export function evictAndSchedule(request: Request, history: History): Move {
  const { members, now } = request;
  const coming = comingEvictions(request, history.unhealthySince);
  const due = coming
    .filter(({ at }) => at <= now)
    .toSorted((left, right) => Number(right.isOrdered) - Number(left.isOrdered))
    .filter((eviction, index, all) => all.findIndex(({ member }) => member === eviction.member) === index);
  const times = [...coming.map(({ at }) => at), ...(due.length > 0 ? members.map(settledAt) : [])];
  const recheckAt = Math.min(...times.filter((at) => at > now));

  const asItIs = scheduleShunning(history.failedOn, request);
  // Each attempt asks for less. An outage is worth a member on which a copy once failed, and another failure is not.
  const attempts = [
    { evicted: due, shunned: history.failedOn },
    { evicted: due.filter(({ reason }) => reason === 'TaintUntolerated'), shunned: [] },
    { evicted: due.filter(({ isOrdered }) => isOrdered), shunned: [] },
  ];
  for (const { evicted, shunned } of attempts.filter((attempt) => attempt.evicted.length > 0)) {
    const result = scheduleWithout(evicted, shunned, asItIs, request);
    if (!result) continue;
    const stuck = due.filter(({ member }) => isTarget(member, result));
    return { ...result, evicted: [...evicted, ...displacedBy(result, evicted, request)], stuck, recheckAt };
  }
  const evicted = goesBack(asItIs, request) ? displacedBy(asItIs, [], request) : [];
  return { ...asItIs, evicted, stuck: due.filter(({ member }) => isTarget(member, asItIs)), recheckAt };
}

function scheduleShunning(shunned: readonly string[], request: Request): Schedule {
  const isShunned = (name: string): boolean =>
    shunned.includes(name) && !request.previous.some((target) => target.name === name);
  const result = schedule({
    ...request,
    members: request.members.filter(({ metadata }) => !isShunned(metadata.name)),
  });
  return result.problem && shunned.length > 0 ? schedule(request) : result;
}

/** Each reason for which a copy must leave its member, now or later. */
export function comingEvictions(
  request: Request,
  unhealthySince: History['unhealthySince'],
): (Eviction & { at: number })[] {
  return request.members
    .filter(({ metadata }) => request.previous.some(({ name }) => name === metadata.name))
    .flatMap((cluster) => evictionsFrom(cluster, request, unhealthySince.get(cluster.metadata.name)));
}

function evictionsFrom(
  cluster: Cluster,
  request: Request,
  since: number | undefined,
): (Eviction & { at: number })[] {
  const member = cluster.metadata.name;
  const { application, cluster: onOutage } = request.failover ?? {};
  const byTaint = expiriesOn(cluster, request).map(({ taint, at }) => ({
    member,
    at,
    reason: 'TaintUntolerated' as const,
    message: `${member} has the taint ${taint.key}`,
    purgeMode: onOutage?.purgeMode ?? application?.purgeMode ?? 'Gracefully',
    isOrdered: taint.effect === 'NoExecute',
  }));
  if (!application || since === undefined || isAway(cluster)) return byTaint;
  const { tolerationSeconds } = application.decisionConditions;
  const message = `The copy on ${member} was unhealthy for ${tolerationSeconds} s`;
  const at = since + tolerationSeconds * 1000;
  return [
    ...byTaint,
    { member, at, reason: 'ApplicationFailure', message, purgeMode: application.purgeMode, isOrdered: false },
  ];
}

/** Undefined unless the template is better off for the move. */
function scheduleWithout(
  evicted: Eviction[],
  shunned: readonly string[],
  asItIs: Schedule,
  request: Request,
): Schedule | undefined {
  const { previous, now, replicas, placement } = request;
  const before = new Map(previous.map((target) => [target.name, target.replicas ?? 0]));
  const isSteady = (cluster: Cluster): boolean =>
    isReady(cluster) === true && !isAway(cluster) && settledAt(cluster) <= now;
  const members = request.members.filter((cluster) => {
    const { name } = cluster.metadata;
    return before.has(name)
      ? !evicted.some(({ member }) => member === name)
      : isSteady(cluster) && !shunned.includes(name);
  });
  const result = schedule({
    ...request,
    members,
    fixed: members.filter((cluster) => !isSteady(cluster)).map(({ metadata }) => metadata.name),
    previous: previous.filter(({ name }) => members.some(({ metadata }) => metadata.name === name)),
  });
  if (result.problem) return undefined;

  const steady = new Set(members.filter(isSteady).map(({ metadata }) => metadata.name));
  const gains = ({ name, replicas: share = 0 }: Target): boolean =>
    isDivided(placement) && Boolean(replicas)
      ? share > (before.get(name) ?? 0)
      : !isTarget(name, asItIs) && !before.has(name);
  const gaining = result.targets.filter(gains);
  if (!gaining.every(({ name }) => steady.has(name))) return undefined;
  const isWorthIt = evicted.every(({ isOrdered }) => isOrdered)
    ? result.targets.some(({ name }) => steady.has(name))
    : gaining.length > 0;
  return isWorthIt ? result : undefined;
}

/** A member that was ready from the start has nothing to recover from. */
function settledAt({ metadata, status }: Cluster): number {
  const readyAt = Date.parse(findCondition(status, 'Ready')?.lastTransitionTime ?? '');
  return readyAt - Date.parse(metadata.creationTimestamp ?? '') > SETTLE_MS ? readyAt + SETTLE_MS : -Infinity;
}

/** Going back to an earlier group is a choice, so the old copies wait for the new ones as in any failover. */
function goesBack({ affinityName }: Schedule, { placement, affinityName: last }: Request): boolean {
  const rankOf = (name: string | undefined): number =>
    placement.clusterAffinities?.findIndex((group) => group.affinityName === name) ?? -1;
  return rankOf(affinityName) < rankOf(last);
}

/** A move may take the template off sound members too, whose copies are then all that serves until it is over. */
function displacedBy(result: Schedule, evicted: Eviction[], { previous }: Request): Eviction[] {
  const purgeMode = evicted[0]?.purgeMode ?? 'Gracefully';
  const message = result.affinityName
    ? `It moves to the group ${result.affinityName}`
    : 'It moves to other members';
  return previous
    .filter(({ name }) => !isTarget(name, result) && !evicted.some(({ member }) => member === name))
    .map(({ name }) => ({ member: name, reason: 'Displaced', message, purgeMode, isOrdered: false }));
}

function isTarget(member: string, { targets }: Schedule): boolean {
  return targets.some(({ name }) => name === member);
}
