import type { AnyPolicy } from '../../api/admission/policies.ts';
import { messageOf } from '../../kube/errors.ts';
import { stringifyJson, valueAt } from '../../kube/json.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { PolicyContext } from '../controller/context.ts';
import { proxyPath, type Observer } from '../controller/observer.ts';
import type { Response } from '../engine/response.ts';
import { conditionsEntry, reviewOf } from '../reach.ts';
import type { Trials } from '../trial/trials.ts';

export interface Finding {
  result: 'pass' | 'fail' | 'error';
  message?: string | undefined;
}

const SLOW_MS = 1000;
const MOST_MISHAPS = 4;
const LONGEST_MESSAGE = 1024;

/** Has policies' servers judge requests, for one scan. */
export class Judge {
  /** Some finding is an error only because a server did not answer. */
  hasMissedServer = false;
  readonly #scope: Scope;
  readonly #context: PolicyContext;
  readonly #observer: Observer;
  /** A policy's latest run of slow or unanswered requests. After a few it is asked no more, or it would hold up the rest. */
  readonly #mishaps = new Map<AnyPolicy, Finding[]>();
  #trials: Promise<Trials> | undefined;
  #turn = 0;

  constructor(scope: Scope, context: PolicyContext, observer: Observer) {
    this.#scope = scope;
    this.#context = context;
    this.#observer = observer;
  }

  /** Undefined if its match conditions leave the request out. */
  async judge(policy: AnyPolicy, request: unknown): Promise<Finding | undefined> {
    const { clock } = this.#scope.services;
    const givenUp = this.#mishaps.get(policy)?.[MOST_MISHAPS - 1];
    if (givenUp) return givenUp;
    const startedAt = clock.now();
    let isUnanswered = false;
    const finding = await this.#ask(policy, reviewOf(request)).catch((error: unknown): Finding => {
      this.#scope.signal.throwIfAborted();
      this.hasMissedServer = isUnanswered = true;
      return { result: 'error', message: messageOf(error) };
    });
    const isMishap = finding?.result === 'error' && (isUnanswered || clock.now() - startedAt > SLOW_MS);
    this.#mishaps.set(policy, isMishap ? [...(this.#mishaps.get(policy) ?? []), finding] : []);
    return finding && { ...finding, message: finding.message?.slice(0, LONGEST_MESSAGE) };
  }

  async #ask(policy: AnyPolicy, review: object): Promise<Finding | undefined> {
    if (conditionsEntry(policy)) {
      // Users' expressions run in a worker here too. Most clusters have none, and never load that code.
      const trials = await (this.#trials ??= import('../trial/trials.ts').then(({ Trials }) =>
        Trials.open(this.#scope),
      ));
      const { allowed, failed, message } = await trials.meetsConditions(policy, stringifyJson(review));
      if (failed) return { result: 'error', message };
      if (!allowed) return undefined;
    }
    const pods = this.#observer.readyPods(policy.spec.policyServer);
    const pod = pods[this.#turn++ % pods.length];
    if (!pod) throw new Error(`The PolicyServer ${policy.spec.policyServer} has no ready pod`);
    const path = `${proxyPath(pod)}/audit/${this.#context.idOf(policy)}`;
    const call = {
      method: 'POST',
      path,
      body: review,
      signal: this.#scope.signal,
      action: 'ask its server',
    } as const;
    return findingOf(valueAt(await this.#context.client.request(call), 'response') as Response);
  }
}

function findingOf({ allowed, status }: Response): Finding {
  if (allowed) return { result: 'pass' };
  const causes = status?.details?.causes?.map(({ message }) => message) ?? [];
  const message = [status?.message, ...causes].filter(Boolean).join('; ');
  return { result: status?.code === 500 ? 'error' : 'fail', message };
}
