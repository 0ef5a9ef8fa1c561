import { ANNOTATIONS } from '../../api/keys.ts';
import type { Work } from '../../api/work/work.ts';
import type { Clock } from '../../kube/clock.ts';
import { groupKind } from '../../kube/object.ts';
import { memberOf, templateOf } from '../names.ts';
import { removalOf } from '../removal.ts';

// The objects of one `kubectl apply` are closer together than this.
const SAME_EDIT_MS = 500;
const REMEMBERED_MS = 60_000;

/** A member has every Namespace, and what its workloads bring along, without anyone having placed them there. */
export function isWorkload(work: Work | undefined): boolean {
  const template = work && templateOf(work);
  if (!template || groupKind(template) === 'Namespace') return false;
  return removalOf(work) === undefined && !work.metadata.annotations?.[ANNOTATIONS.dependency];
}

/** By how much a change of one Work changes the number of its member's workloads. */
export function gainOf(before: Work | undefined, after: Work | undefined): number {
  return Number(isWorkload(after)) - Number(isWorkload(before));
}

/** What members have gained and lost since an edit, so that it is judged against what they had before it. */
export class Turnover {
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #changes = new Set<{ member: string | undefined; gain: number; at: number }>();
  #edit: { from: number; to: number };
  #since = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    // Edits may have been made while no hub ran.
    this.#edit = { from: clock.now(), to: clock.now() };
  }

  noteEdit(): void {
    const now = this.#clock.now();
    this.#edit = { from: now - this.#edit.to > SAME_EDIT_MS ? now : this.#edit.from, to: now };
  }

  noteWork(before: Work | undefined, after: Work | undefined): void {
    const [gain, at] = [gainOf(before, after), this.#clock.now()];
    if (gain === 0) return;
    this.#changes.add({ member: memberOf((after ?? before)?.metadata.namespace), gain, at });
    for (const change of this.#changes) {
      if (at - change.at < REMEMBERED_MS) break;
      this.#changes.delete(change);
    }
  }

  /** A batch opens, and is taken to come of the latest edit. */
  open(): void {
    this.#since = Math.max(this.#edit.from, this.#clock.now() - REMEMBERED_MS);
  }

  /** By member. */
  gains(): Map<string | undefined, number> {
    const gains = new Map<string | undefined, number>();
    for (const { member, gain, at } of this.#changes) {
      if (at >= this.#since) gains.set(member, (gains.get(member) ?? 0) + gain);
    }
    return gains;
  }
}
