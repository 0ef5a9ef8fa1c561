import { backoff, pause } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import { hashJson, valueAt, without } from '../../kube/json.ts';
import type { Scope } from '../../runtime/scope.ts';
import { parseEntry, type Terms } from '../engine/entries.ts';
import {
  invalidIfThrown,
  InvalidPolicyError,
  loadPolicy,
  type Loaded,
  type LoaderOptions,
} from '../engine/loader.ts';
import { failure, type Task, type Verdict } from '../engine/protocol.ts';
import { readRequest } from '../engine/review.ts';
import { revisionOf, type LoadState } from '../report.ts';

/** All that policies are loaded with. */
export interface Surroundings extends LoaderOptions {
  /** Changes when the verification config does. What was loaded under another must be verified again. */
  trust: string;
}

/** A policy as the routes see it. */
export interface Served {
  terms: Terms;
  evaluate: (task: Task) => Promise<Verdict>;
}

const TERMS = ['policyMode', 'allowedToMutate', 'message'];
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
const LOADING_WAIT_MS = 8000;

/** One id in policies.yml, through the changes of its entry. */
export class Slot implements Served {
  state: LoadState = { revision: '', state: 'loading' };
  /** The first try at the current entry is over. */
  settled: Promise<void> = Promise.resolve();
  cancelRemoval: (() => void) | undefined;
  readonly #id: string;
  readonly #scope: Scope;
  #attempts = new AbortController();
  #wanted: string | undefined;
  #wantedTerms: Terms = { policyMode: 'protect', allowedToMutate: false, message: undefined };
  #loaded: (Loaded & { trust: string; terms: Terms }) | undefined;

  constructor(id: string, scope: Scope) {
    this.#id = id;
    this.#scope = scope;
  }

  get terms(): Terms {
    return this.#loaded?.terms ?? this.#wantedTerms;
  }

  evaluate(task: Task): Promise<Verdict> {
    return this.#loaded ? this.#loaded.evaluate(task) : this.#evaluateUnloaded(task);
  }

  /**
   * A change of terms alone takes effect at once. Any other leaves the earlier version serving until it has loaded,
   * under its own terms: `protect` was not meant for that one. `monitor` never waits.
   */
  update(raw: unknown, surroundings: Surroundings): void {
    const revision = revisionOf(raw);
    const wanted = hashJson([without(raw ?? {}, TERMS), surroundings.trust]);
    const policyMode = valueAt(raw, 'policyMode') === 'monitor' ? 'monitor' : 'protect';
    if (this.#loaded && policyMode === 'monitor') this.#loaded.terms = { ...this.#loaded.terms, policyMode };
    try {
      const entry = invalidIfThrown(() => parseEntry(raw));
      this.#wantedTerms = entry;
      this.state = { ...this.state, revision };
      if (this.#loaded && wanted === this.#wanted && this.state.state === 'loaded') {
        this.#loaded.terms = entry;
        return;
      }
      this.#restart(wanted, revision);
      const suspects = new Set<string>();
      const load = (): Promise<Loaded> => loadPolicy(this.#id, entry, { ...surroundings, suspects });
      this.settled = new Promise((resolve) =>
        this.#scope.spawn(() => this.#keepTrying(load, surroundings.trust, resolve)),
      );
    } catch (error) {
      this.#wantedTerms = { ...this.#wantedTerms, policyMode };
      this.#restart(undefined, revision);
      this.#fail(error, surroundings.trust);
    }
  }

  close(): void {
    this.#attempts.abort();
    this.#loaded?.release();
  }

  #restart(wanted: string | undefined, revision: string): void {
    this.#attempts.abort();
    this.#attempts = new AbortController();
    // Trying the same again is no news.
    this.state = wanted === this.#wanted ? { ...this.state, revision } : { revision, state: 'loading' };
    this.#wanted = wanted;
  }

  async #keepTrying(load: () => Promise<Loaded>, trust: string, onSettled: () => void): Promise<void> {
    const signal = AbortSignal.any([this.#attempts.signal, this.#scope.signal]);
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        const loaded = await load();
        if (signal.aborted) return loaded.release();
        this.#loaded?.release();
        this.#loaded = { ...loaded, trust, terms: this.#wantedTerms };
        this.state = { revision: this.state.revision, state: 'loaded' };
        return this.#scope.services.log.info({ policy: this.#id }, 'Loaded');
      } catch (error) {
        if (!signal.aborted) this.#fail(error, trust);
        if (error instanceof InvalidPolicyError) return;
      } finally {
        onSettled();
      }
      await pause(this.#scope.services.clock, backoff(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal);
    }
  }

  #fail(error: unknown, trust: string): void {
    if (this.#loaded && this.#loaded.trust !== trust) {
      this.#loaded.release();
      this.#loaded = undefined;
    }
    const message = messageOf(error);
    if (message !== this.state.message) this.#scope.services.log.error({ policy: this.#id }, message);
    this.state = {
      revision: this.state.revision,
      state: 'failed',
      message,
      isEarlierServing: Boolean(this.#loaded),
    };
  }

  async #evaluateUnloaded(task: Task): Promise<Verdict> {
    const { uid } = readRequest(task);
    if (this.state.state === 'loading') {
      const waiting = new AbortController();
      await Promise.race([this.settled, pause(this.#scope.services.clock, LOADING_WAIT_MS, waiting.signal)]);
      waiting.abort();
    }
    const problem = this.state.message ?? 'It is still being loaded';
    return (
      this.#loaded?.evaluate(task) ?? failure(uid, `The policy ${this.#id} cannot be evaluated. ${problem}`)
    );
  }
}
