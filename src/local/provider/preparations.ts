import type { Scope } from '../../runtime/scope.ts';

type Outcome<T> = { value?: T; failure?: { error: unknown; at: number } };

const RETRY_MS = 30_000;

/** Work that takes minutes, such as a download, done once for each key while reconciles go on. */
export class Preparations<T> {
  readonly #scope: Scope;
  readonly #prepare: (key: string, signal: AbortSignal) => Promise<T>;
  readonly #outcomes = new Map<string, Outcome<T>>();

  constructor(scope: Scope, prepare: (key: string, signal: AbortSignal) => Promise<T>) {
    this.#scope = scope;
    this.#prepare = prepare;
  }

  /** Undefined while the first try is under way. Throws the last failure until a later try has succeeded. */
  get(key: string): T | undefined {
    const { clock } = this.#scope.services;
    const { value, failure } = this.#outcomes.get(key) ?? {};
    if (!this.#outcomes.has(key) || (failure && clock.now() - failure.at >= RETRY_MS)) {
      this.#outcomes.set(key, { failure: failure && { ...failure, at: Infinity } });
      this.#scope.spawn(async (signal) => {
        const outcome = await this.#prepare(key, signal).then(
          (prepared) => ({ value: prepared }),
          (error: unknown) => ({ failure: { error, at: clock.now() } }),
        );
        this.#outcomes.set(key, outcome);
      });
    }
    if (failure) throw failure.error;
    return value;
  }
}
