import type { Candidate } from './candidates.ts';
import { isDivided, type Misfit, type Request } from './request.ts';
import { seatsOf, type Seat } from './seats.ts';
import { groupsOf, memberBounds, topologiesOf, type Bounds, type Topology } from './topology.ts';

interface Search {
  /** Best first, as are the seats. */
  candidates: Candidate[];
  seats: Seat[];
  topologies: Topology[];
  members: Bounds;
  /** The capacity that the chosen members must have together. */
  need: number;
  /** A further test of an answer. */
  accepts?: (anchors: Seat[]) => boolean;
}

// Rules that can be met usually are at the first try. This bounds the search where they cannot.
const MOST_TRIES = 500;

/**
 * The candidates to use under the spread constraints. It takes the fewest groups that will do, one member to
 * anchor each, and then more members of those groups up to the limit on members.
 */
export function spread(candidates: Candidate[], request: Request): Candidate[] | Misfit {
  const { placement, replicas = 0, occasion } = request;
  const [topologies, members] = [topologiesOf(placement), memberBounds(placement)];
  const shortage = shortageOf(candidates, topologies, members);
  if (shortage) return { reason: 'NoClusterFit', message: shortage };

  const need = isDivided(placement) ? replicas : 0;
  const search = {
    candidates,
    seats: seatsOf(candidates, topologies, request),
    topologies,
    members,
    need,
  };
  const chosen = isHopeless(search)
    ? undefined
    : ((occasion === 'fleet' ? keepCurrent(search) : undefined) ?? extend([], search));
  if (chosen) return chosen;
  const withoutNeed = { ...search, need: 0 };
  return need > 0 && !isHopeless(withoutNeed) && extend([], withoutNeed)
    ? {
        reason: 'Unschedulable',
        message: `No members that the spreadConstraints allow together have room for ${need} replicas`,
      }
    : { reason: 'NoClusterFit', message: 'No choice of members meets all the spreadConstraints together' };
}

function shortageOf(candidates: Candidate[], topologies: Topology[], members: Bounds): string | undefined {
  if (candidates.length < members.min) {
    return `The spreadConstraints ask for ${members.min} members, and only ${candidates.length} can be used`;
  }
  for (const topology of topologies) {
    const { size } = new Set(candidates.flatMap(({ cluster }) => groupsOf(cluster, topology)));
    const groups = topology.label ? `values of the label ${topology.label}` : `${topology.field}s`;
    if (size < topology.min) {
      return `The spreadConstraints ask for ${topology.min} ${groups}, and the members that can be used have ${size}`;
    }
  }
  return undefined;
}

/** Whether even the largest groups and members that the limits allow fall short, so that no search is needed. */
function isHopeless({ candidates, topologies, members, need }: Search): boolean {
  const mostMembers = Math.max(
    members.max,
    topologies.reduce((sum, { min }) => sum + min, 0),
  );
  if (
    sumOfLargest(
      candidates.map(({ capacity }) => capacity),
      mostMembers,
    ) < need
  ) {
    return true;
  }
  return topologies.some((topology) => {
    const groups = new Map<string, Candidate[]>();
    for (const candidate of candidates) {
      for (const group of groupsOf(candidate.cluster, topology)) {
        groups.set(group, [...(groups.get(group) ?? []), candidate]);
      }
    }
    const all = [...groups.values()];
    return (
      sumOfLargest(all.map(capacityOf), topology.max) < need ||
      sumOfLargest(
        all.map(({ length }) => length),
        topology.max,
      ) < members.min
    );
  });
}

function sumOfLargest(amounts: number[], count: number): number {
  return amounts
    .toSorted((left, right) => right - left)
    .slice(0, count)
    .reduce((sum, amount) => sum + amount, 0);
}

/** Finds the groups that the current members stand for, and only then looks beyond those members. */
function keepCurrent(search: Search): Candidate[] | undefined {
  const candidates = search.candidates.filter(({ isCurrent }) => isCurrent);
  const seats = search.seats.filter(({ candidate }) => candidate.isCurrent);
  const count = Math.min(candidates.length, search.members.max);
  const among = {
    ...search,
    candidates,
    seats,
    members: { min: count, max: search.members.max },
    need: 0,
  };
  // Where members span zones, several sets of groups fit them. The one that they were chosen for brings no other.
  const accepts = (anchors: Seat[]): boolean =>
    membersFor(anchors, search).every(({ isCurrent }) => isCurrent);
  const anchors =
    (seats.some(({ spans }) => spans) ? findAnchors([], { ...among, accepts }) : undefined) ??
    findAnchors([], among) ??
    seats.reduce((held: Seat[], seat) => (widens(seat, held, search) ? [...held, seat] : held), []);
  return extend(anchors, search);
}

function extend(anchors: Seat[], search: Search): Candidate[] | undefined {
  const found = findAnchors(anchors, search);
  return found && membersFor(found, search);
}

/** Depth first, and best first, so that the first answer is the one to use. */
function findAnchors(anchors: Seat[], search: Search, tried = new Set<string>()): Seat[] | undefined {
  const { topologies, seats, members, accepts } = search;
  // Of the members in the same groups only the best is tried.
  const key = JSON.stringify(
    anchors.map(({ candidate, groups, spans }) => [spans && candidate.name, ...groups].join('\n')).toSorted(),
  );
  if (tried.has(key) || tried.size >= MOST_TRIES) return undefined;
  tried.add(key);

  const inUse = groupsInUse(anchors, topologies);
  const gainOf = ({ groups }: Seat): number =>
    inUse.filter((used, index) => used.size < (topologies[index]?.min ?? 0) && !used.has(groups[index] ?? ''))
      .length;
  const isSpread = inUse.every((used, index) => used.size >= (topologies[index]?.min ?? 0));
  if (isSpread && suffice(membersFor(anchors, search), search) && (accepts?.(anchors) ?? true)) {
    return anchors;
  }
  // As upstream, the minimum of groups outranks the limit on members, and nothing else does.
  if (isSpread && anchors.length >= members.max) return undefined;

  const next = seats.filter((seat) => (isSpread || gainOf(seat) > 0) && widens(seat, anchors, search));
  for (const seat of next.toSorted((left, right) => gainOf(right) - gainOf(left))) {
    const found = findAnchors([...anchors, seat], search, tried);
    if (found) return found;
  }
  return undefined;
}

/** Whether a seat brings a group that is not in use, within every limit on groups. */
function widens({ candidate, groups }: Seat, anchors: Seat[], { topologies }: Search): boolean {
  if (anchors.some((anchor) => anchor.candidate === candidate)) return false;
  const opened = groupsInUse(anchors, topologies)
    .map((used, index) => ({
      isNew: !used.has(groups[index] ?? ''),
      isFull: used.size >= (topologies[index]?.max ?? 0),
    }))
    .filter(({ isNew }) => isNew);
  return opened.length > 0 && !opened.some(({ isFull }) => isFull);
}

function groupsInUse(anchors: Seat[], topologies: Topology[]): Set<string>[] {
  return topologies.map((_topology, index) => new Set(anchors.map(({ groups }) => groups[index] ?? '')));
}

/** The anchors and the best other members of their groups. The worst of those give way to roomier ones if need be. */
function membersFor(anchors: Seat[], search: Search): Candidate[] {
  const { candidates, topologies, members, need } = search;
  const inUse = groupsInUse(anchors, topologies);
  const anchored = anchors.map(({ candidate }) => candidate);
  const others = candidates.filter(
    (candidate) =>
      !anchored.includes(candidate) &&
      topologies.every((topology, index) =>
        groupsOf(candidate.cluster, topology).some((group) => inUse[index]?.has(group)),
      ),
  );
  const chosen = [...anchored, ...others.splice(0, Math.max(0, members.max - anchored.length))];
  const spare = others.toSorted((left, right) => right.capacity - left.capacity);
  for (let index = chosen.length - 1; index >= anchored.length && capacityOf(chosen) < need; index--) {
    if (spare[0] && spare[0].capacity > (chosen[index]?.capacity ?? 0)) {
      chosen.splice(index, 1, ...spare.splice(0, 1));
    }
  }
  return candidates.filter((candidate) => chosen.includes(candidate));
}

function suffice(chosen: Candidate[], { members, need }: Search): boolean {
  return chosen.length >= members.min && capacityOf(chosen) >= need;
}

function capacityOf(candidates: Candidate[]): number {
  return candidates.reduce((sum, { capacity }) => sum + capacity, 0);
}
