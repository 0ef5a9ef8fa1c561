import type { Scope } from '../../runtime/scope.ts';
import type { LoadState } from '../report.ts';
import { Slot, type Served, type Surroundings } from './slot.ts';

// An API server may call a webhook for a moment after that was deleted.
const LINGER_MS = 5000;

/** The policies of one server. Each loads by itself, so one that is slow or broken holds up no other. */
export class Catalog {
  readonly #scope: Scope;
  readonly #slots = new Map<string, Slot>();

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get(id: string): Served | undefined {
    return this.#slots.get(id);
  }

  /** Resolves when each policy has been tried once. */
  async update(entries: Record<string, unknown>, surroundings: Surroundings): Promise<void> {
    for (const [id, slot] of this.#slots) {
      if (Object.hasOwn(entries, id)) continue;
      slot.cancelRemoval ??= this.#scope.services.clock.after(LINGER_MS, () => this.#remove(id), {
        background: true,
      });
    }
    const settling = Object.entries(entries).map(([id, entry]) => {
      const slot = this.#slots.get(id) ?? new Slot(id, this.#scope);
      this.#slots.set(id, slot);
      slot.cancelRemoval?.();
      slot.cancelRemoval = undefined;
      slot.update(entry, surroundings);
      return slot.settled;
    });
    await Promise.all(settling);
  }

  report(): Record<string, LoadState> {
    return Object.fromEntries(
      [...this.#slots].filter(([, slot]) => !slot.cancelRemoval).map(([id, { state }]) => [id, state]),
    );
  }

  #remove(id: string): void {
    this.#slots.get(id)?.close();
    this.#slots.delete(id);
  }
}
