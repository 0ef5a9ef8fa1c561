import type { Clock } from '../../kube/clock.ts';
import type { Leaving } from './batch.ts';

const QUIET_MS = 2000;
const LONGEST_MS = 10_000;

interface Entry {
  copy: Leaving;
  since: number;
}

/** Removals that wait to be judged together. It is not stored: after a restart they are all asked for again. */
export class Gathering {
  readonly #clock: Clock;
  /** By template, then by member. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  #openedAt = 0;
  #addedAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** When the batch is to be judged: after a quiet spell, or when its time is up. Undefined if there is none. */
  get dueAt(): number | undefined {
    return this.#entries.size > 0
      ? Math.min(this.#addedAt + QUIET_MS, this.#openedAt + LONGEST_MS)
      : undefined;
  }

  /** Replaces what was gathered for a template. */
  set(identity: string, copies: Leaving[]): void {
    if (copies.length === 0) return void this.#entries.delete(identity);
    const now = this.#clock.now();
    const known = this.#entries.get(identity);
    if (this.#entries.size === 0) this.#openedAt = now;
    const entries = copies.map((copy) => {
      const earlier = known?.get(copy.member);
      if (!earlier) this.#addedAt = now;
      const container = copy.container ?? earlier?.copy.container;
      return [copy.member, { copy: { ...copy, container }, since: earlier?.since ?? now }] as const;
    });
    this.#entries.set(identity, new Map(entries));
  }

  batch(): Leaving[] {
    return [...this.#entries.values()].flatMap((entries) => [...entries.values()].map(({ copy }) => copy));
  }

  isOverdue({ identity, member }: Leaving): boolean {
    return this.#clock.now() - (this.#entries.get(identity)?.get(member)?.since ?? Infinity) >= LONGEST_MS;
  }

  /** Takes out a copy that has been judged, and says whether it was still there. */
  take({ identity, member }: Leaving): boolean {
    const entries = this.#entries.get(identity);
    const wasThere = entries?.delete(member) ?? false;
    if (entries?.size === 0) this.#entries.delete(identity);
    return wasThere;
  }

  /** Starts the next batch's time. */
  reopen(): void {
    this.#openedAt = this.#clock.now();
  }
}
