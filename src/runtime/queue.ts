import type { Clock } from '../kube/clock.ts';

/** Edits go ahead of new objects, and both ahead of what was merely found at start-up or is being retried. */
export type Priority = 'edit' | 'new' | 'backlog';

const PRIORITIES: readonly Priority[] = ['edit', 'new', 'backlog'];
// One turn in this many goes to a lower priority, so that none starves.
const SHARE_OF_LOWER = 20;

/** Keys to work on. A key waits at most once, and is never with two workers at a time. */
export class Queue {
  readonly #clock: Clock;
  readonly #onWaiting: () => void;
  readonly #waiting: Record<Priority, Set<string>> = { edit: new Set(), new: new Set(), backlog: new Set() };
  /** The keys that are with a worker, each with the priority at which it was added again meanwhile. */
  readonly #taken = new Map<string, Priority | undefined>();
  readonly #delayed = new Map<string, { dueAt: number; cancel: () => void }>();
  #turns = 0;

  constructor(clock: Clock, onWaiting: () => void) {
    this.#clock = clock;
    this.#onWaiting = onWaiting;
  }

  get depth(): number {
    return PRIORITIES.reduce((sum, priority) => sum + this.#waiting[priority].size, 0);
  }

  /** Each key that waits or is with a worker, and how many more turns it has coming, this one included. */
  turnsDue(): Map<string, number> {
    return new Map([
      ...PRIORITIES.flatMap((priority) => [...this.#waiting[priority]].map((key) => [key, 1] as const)),
      ...[...this.#taken].map(([key, again]) => [key, again ? 2 : 1] as const),
    ]);
  }

  /** A key that is waiting already keeps its place, unless this priority is higher. */
  add(key: string, priority: Priority): void {
    if (this.#taken.has(key)) {
      this.#taken.set(key, higher(priority, this.#taken.get(key)));
      return;
    }
    const before = PRIORITIES.find((candidate) => this.#waiting[candidate].has(key));
    if (higher(priority, before) === before) return;
    if (before) this.#waiting[before].delete(key);
    this.#waiting[priority].add(key);
    this.#onWaiting();
  }

  /** Adds the key later, unless it is taken before that. Of two delays, the shorter holds. */
  addAfter(key: string, milliseconds: number): void {
    const dueAt = this.#clock.now() + milliseconds;
    if ((this.#delayed.get(key)?.dueAt ?? Infinity) <= dueAt) return;
    this.#cancelDelay(key);
    const cancel = this.#clock.after(milliseconds, () => {
      this.#delayed.delete(key);
      this.add(key, 'backlog');
    });
    this.#delayed.set(key, { dueAt, cancel });
  }

  /** The next key, which the caller must give back with `done`. */
  take(): { key: string; priority: Priority } | undefined {
    const lanes = PRIORITIES.filter((priority) => this.#waiting[priority].size > 0);
    if (lanes.length === 0) return undefined;
    const [first, ...lower] = lanes;
    const turn = ++this.#turns / SHARE_OF_LOWER;
    const priority = (Number.isInteger(turn) ? lower[turn % lower.length] : undefined) ?? first ?? 'backlog';
    const [key = ''] = this.#waiting[priority];
    this.#waiting[priority].delete(key);
    this.#cancelDelay(key);
    this.#taken.set(key, undefined);
    return { key, priority };
  }

  done(key: string): void {
    const again = this.#taken.get(key);
    this.#taken.delete(key);
    if (again) this.add(key, again);
  }

  /** Drops every delayed key, so that no timer is left, and gives those keys. */
  cancelDelays(): string[] {
    const keys = [...this.#delayed.keys()];
    for (const key of keys) this.#cancelDelay(key);
    return keys;
  }

  #cancelDelay(key: string): void {
    this.#delayed.get(key)?.cancel();
    this.#delayed.delete(key);
  }
}

function higher(priority: Priority, other: Priority | undefined): Priority {
  return other && PRIORITIES.indexOf(other) <= PRIORITIES.indexOf(priority) ? other : priority;
}
