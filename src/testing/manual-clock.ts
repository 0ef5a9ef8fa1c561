import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../kube/clock.ts';

/** A clock that moves only when it is told to, for testing delays without waiting for them. */
export class ManualClock implements Clock {
  #now: number;
  readonly #timers = new Set<{ dueAt: number; callback: () => void }>();

  /** It starts at the real time unless it is given one, in milliseconds since the epoch. */
  constructor(now = Date.now()) {
    this.#now = now;
  }

  now(): number {
    return this.#now;
  }

  after(milliseconds: number, callback: () => void): () => void {
    const timer = { dueAt: this.#now + Math.max(0, milliseconds), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires the timers that fall due, in order, and lets promises settle after each. */
  async advance(milliseconds: number): Promise<void> {
    const target = this.#now + milliseconds;
    for (;;) {
      await nextTurn();
      const [timer] = [...this.#timers]
        .filter(({ dueAt }) => dueAt <= target)
        .toSorted((a, b) => a.dueAt - b.dueAt);
      if (!timer) break;
      this.#timers.delete(timer);
      this.#now = timer.dueAt;
      timer.callback();
    }
    this.#now = target;
  }
}
