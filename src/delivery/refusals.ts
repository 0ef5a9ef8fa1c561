import { ANNOTATIONS } from '../api/keys.ts';
import type { Clock } from '../kube/clock.ts';
import { ApiError } from '../kube/errors.ts';
import { groupOf, type UntypedObject } from '../kube/object.ts';
import { TerminalError } from '../runtime/errors.ts';
import { revisionOf } from './identity.ts';
import { identityOf, refOf } from './names.ts';

export const REFUSED = 'UpdateRefused';
export const REFUSAL_LASTS_MS = 5 * 60_000;

interface Refusal {
  work: string | undefined;
  group: string;
  /** Which manifest was refused for which object. */
  attempt: string;
  until: number;
  error: TerminalError;
}

/** Updates that a member found invalid, as it does a change to an immutable field. Sending them again soon is no use. */
export class Refusals {
  readonly #clock: Clock;
  readonly #byCopy = new Map<string, Refusal>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Runs a write, unless the same one was refused a short while ago. */
  async guard<T>(
    desired: UntypedObject,
    live: UntypedObject,
    write: (live: UntypedObject) => Promise<T>,
  ): Promise<T> {
    const identity = identityOf(refOf(desired));
    const attempt = `${revisionOf(desired)} ${live.metadata.uid} ${live.metadata.generation}`;
    const known = this.#byCopy.get(identity);
    if (known?.attempt === attempt && this.#clock.now() < known.until) throw known.error;
    this.#byCopy.delete(identity);
    try {
      return await write(live);
    } catch (cause) {
      if (!isInvalidField(cause)) throw cause;
      const advice =
        'If that field cannot change, undo the edit, or delete the copy there to have it made again';
      const error = new TerminalError(REFUSED, `${cause.message}. ${advice}`, { cause });
      const work = desired.metadata.annotations?.[ANNOTATIONS.workName];
      this.#byCopy.set(identity, {
        work,
        group: groupOf(desired.apiVersion),
        attempt,
        until: this.#clock.now() + REFUSAL_LASTS_MS,
        error,
      });
      throw error;
    }
  }

  forget(work: string): void {
    for (const [identity, refusal] of this.#byCopy) if (refusal.work === work) this.#byCopy.delete(identity);
  }

  /** A CRD that changes may make valid what was not. */
  forgetGroup(group: string): void {
    for (const [identity, refusal] of this.#byCopy) {
      if (refusal.group === group) this.#byCopy.delete(identity);
    }
  }
}

/** An admission policy's denial has the same code, but names no field. The UID is our own precondition. */
export function isInvalidField(error: unknown): error is ApiError & { code: 422 } {
  if (!(error instanceof ApiError) || error.code !== 422) return false;
  const fields = error.status.details?.causes?.flatMap(({ field }) => field ?? []) ?? [];
  return fields.length > 0 && !fields.includes('metadata.uid');
}
