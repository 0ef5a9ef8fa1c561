import type { Clock } from '../kube/clock.ts';

/** Answers that are good for a short while. Those who ask at the same time share one, and a failure is not kept. */
export class Recent<T> {
  readonly #clock: Clock;
  readonly #lifeMs: number;
  readonly #limit: number;
  /** Oldest first. */
  readonly #entries = new Map<string, { answer: Promise<T>; expiresAt: number }>();

  constructor(clock: Clock, lifeMs: number, limit: number) {
    this.#clock = clock;
    this.#lifeMs = lifeMs;
    this.#limit = limit;
  }

  get(key: string, ask: () => Promise<T>): Promise<T> {
    const now = this.#clock.now();
    const known = this.#entries.get(key);
    if (known && now < known.expiresAt) return known.answer;

    this.#entries.delete(key);
    for (const [oldest, { expiresAt }] of this.#entries) {
      if (now < expiresAt && this.#entries.size < this.#limit) break;
      this.#entries.delete(oldest);
    }
    const entry = { answer: ask(), expiresAt: now + this.#lifeMs };
    this.#entries.set(key, entry);
    entry.answer.catch(() => this.#entries.get(key) === entry && this.#entries.delete(key));
    return entry.answer;
  }
}
