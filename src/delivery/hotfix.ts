import { ANNOTATIONS } from '../api/keys.ts';
import type { KubeObject } from '../kube/object.ts';

/** A person's request, on a member, to leave a copy alone. */
export interface Hotfix {
  /** As it was written. */
  until: string;
  /** Infinity if that is no time: a slip of the hand in an incident must not cost the fix. */
  endsAt: number;
}

const TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/i;
const LONGEST_SHOWN = 64;

/** Undefined if there is none, or it is over. The member alone knows of it, so it needs no hub. */
export function hotfixOn({ metadata }: KubeObject, now: number): Hotfix | undefined {
  const until = metadata.annotations?.[ANNOTATIONS.holdUntil]?.trim().slice(0, LONGEST_SHOWN);
  return until && now < endOf(until) ? { until, endsAt: endOf(until) } : undefined;
}

export function describeHotfix(until: string): string {
  return endOf(until) < Infinity
    ? `A hotfix stops updates and repair until ${until}`
    : `A hotfix stops updates and repair without end, since ${JSON.stringify(until)} is not a time such as 2027-01-31T18:00:00Z`;
}

function endOf(until: string): number {
  const time = TIME.test(until) ? Date.parse(until) : NaN;
  return Number.isNaN(time) ? Infinity : time;
}
