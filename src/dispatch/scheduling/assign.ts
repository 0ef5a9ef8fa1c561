import type { Target } from '../../api/work/binding.ts';
import { compareText } from '../../kube/json.ts';
import { matchesAffinity } from './affinity.ts';
import type { Candidate } from './candidates.ts';
import { divide } from './divide.ts';
import { strategyOf, totalOf, type Misfit, type Request } from './request.ts';

type Shares = Map<string, number>;

/** Gives the chosen members their replicas. */
export function assign(chosen: Candidate[], request: Request): Target[] | Misfit {
  const { replicas, placement } = request;
  const strategy = strategyOf(placement);
  if (replicas === undefined || strategy === 'Duplicated') {
    return inOrder(chosen.map(({ name }) => ({ name, replicas })));
  }

  const fixed = chosen.filter(({ name, replicas: share }) => share > 0 && request.fixed?.includes(name));
  if (fixed.length > 0 && fixed.length < chosen.length && totalOf(fixed) < replicas) {
    const rest = assign(
      chosen.filter((candidate) => !fixed.includes(candidate)),
      { ...request, replicas: replicas - totalOf(fixed) },
    );
    return Array.isArray(rest)
      ? inOrder([...rest, ...fixed.map(({ name, replicas: share }) => ({ name, replicas: share }))])
      : rest;
  }

  const isStatic = strategy === 'StaticWeight';
  const weights = isStatic ? staticWeights(chosen, request) : undefined;
  if (replicas === 0) {
    // Scaling to zero is an update, not a removal.
    const running = chosen.filter(({ name }) => request.previous.some((target) => target.name === name));
    const staying = running.length > 0 ? running : chosen.filter(({ name }) => weights?.has(name) ?? true);
    return inOrder(staying.map(({ name }) => ({ name, replicas })));
  }
  const shares = weights
    ? byStaticWeight(chosen, weights, replicas, request)
    : byRoom(chosen, replicas, request);
  return shares instanceof Map ? targetsOf(shares, request) : shares;
}

/** Shares as targets. A member whose share is zero gets no copy. */
export function targetsOf(shares: Shares, { previous, keepsEmptyShares }: Request): Target[] {
  const keeps = (name: string): boolean =>
    Boolean(keepsEmptyShares) && previous.some((target) => target.name === name);
  return inOrder(
    [...shares]
      .map(([name, replicas]) => ({ name, replicas }))
      .filter(({ name, replicas }) => replicas > 0 || keeps(name)),
  );
}

/** The targets that no rule of the static weights matches. */
export function refugesAmong(targets: Target[], { placement, members }: Request): string[] {
  const rules = placement.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  if (strategyOf(placement) !== 'StaticWeight' || rules.length === 0) return [];
  const weighted = members.filter((cluster) =>
    rules.some(({ targetCluster }) => matchesAffinity(targetCluster, cluster)),
  );
  return targets
    .filter(
      ({ name, replicas }) =>
        replicas !== undefined && !weighted.some(({ metadata }) => metadata.name === name),
    )
    .map(({ name }) => name);
}

/** A member's weight is the highest among the rules that match it. If no rule matches any member, all weigh the same. */
function staticWeights(chosen: Candidate[], { placement }: Request): Shares {
  const rules = placement.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  const weighted = chosen.flatMap(({ name, cluster }) => {
    const weights = rules
      .filter(({ targetCluster }) => matchesAffinity(targetCluster, cluster))
      .map(({ weight }) => weight);
    return weights.length > 0 ? [[name, Math.max(...weights)] as const] : [];
  });
  return new Map(weighted.length > 0 ? weighted : chosen.map(({ name }) => [name, 1]));
}

/** After a change in the fleet, only the replicas that lost their member move: to those furthest below their due. */
function byStaticWeight(chosen: Candidate[], weights: Shares, total: number, request: Request): Shares {
  const { identity, occasion, refuges } = request;
  const due = divide(total, weights, identity);

  const kept = chosen.filter(({ name }) => weights.has(name) || refuges?.includes(name));
  const homeless = total - totalOf(kept);
  if (occasion !== 'fleet' || homeless < 0) return due;
  const shortfalls = kept
    .map(({ name, replicas }) => [name, (due.get(name) ?? 0) - replicas] as const)
    .filter(([, shortfall]) => shortfall > 0);
  return added(kept, divide(homeless, new Map(shortfalls), identity));
}

/** A higher total adds replicas where there is room for them, and a lower one takes them away in proportion. */
function byRoom(chosen: Candidate[], total: number, { identity, placement }: Request): Shares | Misfit {
  const missing = total - totalOf(chosen);
  const amount = missing < 0 ? total : missing;
  const offers = chosen
    .map(({ name, replicas, capacity }) => ({
      name,
      isRunning: replicas > 0,
      replicas: missing < 0 ? replicas : capacity - replicas,
    }))
    .filter(({ replicas }) => replicas > 0)
    .toSorted(
      (left, right) =>
        Number(right.isRunning) - Number(left.isRunning) ||
        right.replicas - left.replicas ||
        compareText(left.name, right.name),
    );
  if (totalOf(offers) < amount) {
    return {
      reason: 'Unschedulable',
      message: `${amount} more replicas are needed, and the members have room for ${totalOf(offers)}`,
    };
  }
  const used = strategyOf(placement) === 'Aggregated' ? fewestWithRoomFor(amount, offers) : offers;
  const shares = divide(amount, new Map(used.map(({ name, replicas }) => [name, replicas])), identity);
  return added(missing < 0 ? chosen.map((candidate) => ({ ...candidate, replicas: 0 })) : chosen, shares);
}

function fewestWithRoomFor<T extends { replicas: number }>(amount: number, offers: T[]): T[] {
  let room = 0;
  for (const [index, { replicas }] of offers.entries()) {
    room += replicas;
    if (room >= amount) return offers.slice(0, index + 1);
  }
  return offers;
}

function added(members: Candidate[], more: Shares): Shares {
  return new Map(members.map(({ name, replicas }) => [name, replicas + (more.get(name) ?? 0)]));
}

function inOrder(targets: Target[]): Target[] {
  return targets.toSorted((left, right) => compareText(left.name, right.name));
}
