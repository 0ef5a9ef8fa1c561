import type { AnyPolicy } from '../../api/admission/policies.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Scope } from '../../runtime/scope.ts';
import { parseEntry } from '../engine/entries.ts';
import { loadPolicy } from '../engine/loader.ts';
import { failure, type Verdict } from '../engine/protocol.ts';
import { underTerms } from '../engine/response.ts';
import { entryOf, usualName } from '../entry.ts';
import { DEFAULT_MEMORY_MIB, DEFAULT_TIMEOUT_SECONDS } from '../limits.ts';
import { conditionsEntry } from '../reach.ts';
import { readOrExplain } from '../server/files.ts';
import { Runner, type RunnerOptions } from '../server/runner.ts';
import type { Surroundings } from '../server/slot.ts';
import { viewOf } from './file-view.ts';

type Evaluate = (review: string) => Promise<Verdict>;

/** Evaluates policies in this process, as a server would. */
export class Trials {
  readonly #surroundings: Surroundings;
  readonly #conditions = new Map<AnyPolicy, Promise<Evaluate>>();

  private constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  static async open(scope: Scope, options: Partial<RunnerOptions> = {}): Promise<Trials> {
    const limits = {
      size: 1,
      timeoutSeconds: DEFAULT_TIMEOUT_SECONDS,
      memoryBytes: DEFAULT_MEMORY_MIB * 2 ** 20,
    };
    const runner = new Runner(scope, { ...limits, cluster: viewOf([]), ...options });
    const contents = await Promise.all(
      runner.paths.map(async (path) => (path ? readOrExplain(path) : undefined)),
    );
    return new Trials(await runner.surroundings(contents));
  }

  /** Gives its verdict in protect mode, whatever mode it has. Throws if it cannot be loaded. */
  load(policy: AnyPolicy, granted?: string[]): Promise<Evaluate> {
    return this.#load(usualName(policy), entryOf(policy, granted));
  }

  /** `allowed` says whether the request meets the policy's match conditions. */
  async meetsConditions(policy: AnyPolicy, review: string): Promise<Verdict> {
    const entry = conditionsEntry(policy);
    if (!entry) return { uid: '', allowed: true };
    const loading = this.#conditions.get(policy) ?? this.#load(usualName(policy), entry);
    this.#conditions.set(policy, loading);
    const verdict = await loading.then(
      (evaluate) => evaluate(review),
      (error: unknown) => failure('', messageOf(error)),
    );
    const problem = verdict.message?.replace(/^The settings are not valid: \S+: /, '');
    return verdict.failed ? failure('', `Its matchConditions cannot be evaluated here: ${problem}`) : verdict;
  }

  async #load(id: string, raw: object): Promise<Evaluate> {
    const entry = parseEntry(raw);
    const { evaluate } = await loadPolicy(id, entry, this.#surroundings);
    return async (body) => underTerms(await evaluate({ type: 'review', body }), id, entry);
  }
}
