import { compareText } from '../../kube/json.ts';
import type { Candidate } from './candidates.ts';
import { isDivided, type Request } from './request.ts';
import { groupsOf, type Topology } from './topology.ts';

/** A candidate as the representative of one group of each topology. One that spans zones has a seat in each. */
export interface Seat {
  candidate: Candidate;
  groups: string[];
  /** It has other seats too. */
  spans: boolean;
}

/** Every seat of the candidates, which come best first: current members, then by the worth of their groups. */
export function seatsOf(candidates: Candidate[], topologies: Topology[], request: Request): Seat[] {
  const worths = topologies.map((topology) => worthOfGroups(candidates, topology, request));
  const total = ({ groups }: Seat, measure: 'score' | 'size'): number =>
    groups.reduce((sum, group, index) => sum + (worths[index]?.get(group)?.[measure] ?? 0), 0);
  return candidates
    .flatMap((candidate) =>
      topologies
        .reduce(
          (partial: string[][], topology) =>
            partial.flatMap((groups) =>
              groupsOf(candidate.cluster, topology)
                .toSorted(compareText)
                .map((group) => [...groups, group]),
            ),
          [[]],
        )
        .map((groups, _index, all) => ({ candidate, groups, spans: all.length > 1 })),
    )
    .toSorted(
      (left, right) =>
        Number(right.candidate.isCurrent) - Number(left.candidate.isCurrent) ||
        total(right, 'score') - total(left, 'score') ||
        total(right, 'size') - total(left, 'size'),
    );
}

/** For duplicated replicas, how many of a group's members have room for all. For divided ones, its room for its part. */
function worthOfGroups(
  candidates: Candidate[],
  topology: Topology,
  { placement, replicas = 0 }: Request,
): Map<string, { score: number; size: number }> {
  const part = Math.ceil(replicas / topology.min);
  const worths = new Map<string, { score: number; size: number }>();
  for (const { cluster, capacity } of candidates) {
    for (const group of groupsOf(cluster, topology)) {
      const { score = 0, size = 0 } = worths.get(group) ?? {};
      worths.set(group, {
        score: isDivided(placement) ? Math.min(part, score + capacity) : score + Number(capacity >= replicas),
        size: size + 1,
      });
    }
  }
  return worths;
}
