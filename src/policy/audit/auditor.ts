import type { AnyPolicy } from '../../api/admission/policies.ts';
import type { AuditSummary } from '../../api/admission/policy-fields.ts';
import { sameJson } from '../../kube/json.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { findCondition } from '../../runtime/conditions.ts';
import { startLoop, type LoopContext } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { PolicyContext } from '../controller/context.ts';
import type { Observer } from '../controller/observer.ts';
import type { Audits } from '../controller/policy-controller.ts';
import { Judge } from './judge.ts';
import { scan } from './scan.ts';

const SCAN = 'scan';
const SETTLING_MS = 2000;
const MOST_SETTLING_MS = 60_000;
const RETRY_MS = 60_000;
/** Changes of policies keep it scanning for at most a sixth of the time. */
const REST_PER_WORK = 5;

/** Scans existing objects at an interval, and soon after a policy comes, goes or changes. */
export class Auditor implements Audits {
  readonly #scope: Scope;
  readonly #context: PolicyContext;
  readonly #observer: Observer;
  readonly #intervalMs: number;
  readonly #listeners: (() => void)[] = [];
  /** By the policy's UID. */
  #summaries = new Map<string | undefined, AuditSummary>();
  #last: { subjects: unknown; dueAt: number; restedAt: number } | undefined;
  #unsettledSince: number | undefined;

  constructor(scope: Scope, context: PolicyContext, observer: Observer, intervalMs: number) {
    this.#scope = scope;
    this.#context = context;
    this.#observer = observer;
    this.#intervalMs = intervalMs;
    if (intervalMs === 0) return;
    const loop = startLoop(scope, {
      name: 'policy-audit',
      waitFor: context.caches,
      reconcile: (_key, run) => this.#reconcile(run),
    });
    loop.enqueueAfter(SCAN, SETTLING_MS);
    for (const cache of context.policies) cache.subscribe(scope, () => loop.enqueueAfter(SCAN, SETTLING_MS));
  }

  summaryOf({ metadata }: AnyPolicy): AuditSummary | undefined {
    return this.#summaries.get(metadata.uid);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  async #reconcile({ requeueAfter, signal }: LoopContext): Promise<void> {
    const { clock } = this.#scope.services;
    const startedAt = clock.now();
    const policies = this.#context.policies
      .flatMap((cache) => cache.list())
      .filter(
        (policy) =>
          policy.spec.backgroundAudit && policy.status?.policyStatus === 'active' && !isBeingDeleted(policy),
      );
    const subjects = Object.fromEntries(
      policies.map(({ metadata, status }) => [
        metadata.uid,
        [metadata.generation, findCondition(status, 'Ready')?.reason],
      ]),
    ) as object;
    const last = this.#last;
    const dueAt = last ? (sameJson(subjects, last.subjects) ? last.dueAt : last.restedAt) : startedAt;
    if (startedAt < dueAt) return requeueAfter(dueAt - startedAt);
    if (!policies.every((policy) => this.#isSettled(policy))) {
      if (startedAt - (this.#unsettledSince ??= startedAt) < MOST_SETTLING_MS) {
        return requeueAfter(SETTLING_MS);
      }
    }
    this.#unsettledSince = undefined;

    const work = this.#scope.child();
    const judge = new Judge(work, this.#context, this.#observer);
    this.#summaries = await scan(this.#context, policies, judge, signal).finally(() => work.stop());
    for (const listener of this.#listeners) listener();

    const now = clock.now();
    const restMs = (now - startedAt) * REST_PER_WORK;
    const waitMs = judge.hasMissedServer
      ? Math.min(Math.max(RETRY_MS, restMs), this.#intervalMs)
      : this.#intervalMs;
    this.#last = { subjects, dueAt: now + waitMs, restedAt: now + Math.min(restMs, waitMs) };
    requeueAfter(waitMs);
  }

  /** Scanning a policy in the middle of a change would write each report twice. */
  #isSettled({ metadata, spec, status }: AnyPolicy): boolean {
    const ready = findCondition(status, 'Ready');
    const isCurrent = ready?.observedGeneration === metadata.generation && ready?.reason !== 'Loading';
    return isCurrent && Boolean(this.#observer.sightings(spec.policyServer)?.length);
  }
}
