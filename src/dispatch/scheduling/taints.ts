import type { Cluster } from '../../api/cluster/cluster.ts';
import type { Taint, Toleration } from '../../api/cluster/taint.ts';
import { isOutageTaint } from '../../delivery/member.ts';
import type { Request } from './request.ts';

type Rules = Pick<Request, 'placement' | 'failover' | 'now'>;

/** A taint under which a copy must leave, and when. */
export interface Expiry {
  taint: Taint;
  at: number;
}

/** The first taint of this effect that the rules do not tolerate. */
export function untolerated(
  { spec }: Cluster,
  effect: Taint['effect'],
  { placement }: Rules,
): Taint | undefined {
  return spec.taints?.find(
    (taint) =>
      taint.effect === effect &&
      !placement.clusterTolerations?.some((toleration) => tolerates(toleration, taint)),
  );
}

/** What will make a copy leave this member, soonest first. Under failover, an outage counts as NoExecute. */
export function expiriesOn({ spec }: Cluster, { placement, failover, now }: Rules): Expiry[] {
  const failsOver = Boolean(failover?.cluster ?? failover?.application);
  return (spec.taints ?? [])
    .filter((taint) => taint.effect === 'NoExecute' || (failsOver && isOutageTaint(taint)))
    .map((taint) => {
      const allowances = (placement.clusterTolerations ?? [])
        .filter((toleration) => tolerates(toleration, { ...taint, effect: 'NoExecute' }))
        .map(({ tolerationSeconds = Infinity }) => tolerationSeconds * 1000);
      // Whoever dated the taint may have a clock that is ahead of ours.
      if (allowances.length === 0) return { taint, at: -Infinity };
      return { taint, at: (taint.timeAdded ? Date.parse(taint.timeAdded) : now) + Math.min(...allowances) };
    })
    .filter(({ at }) => at < Infinity)
    .toSorted((left, right) => Number(left.at > right.at) - Number(left.at < right.at));
}

function tolerates({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean {
  return (
    (!effect || effect === taint.effect) &&
    (!key || key === taint.key) &&
    (operator === 'Exists' || value === (taint.value ?? ''))
  );
}
