import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { valueAt } from '../../kube/json.ts';
import { OverloadedError } from '../engine/pool.ts';
import { MalformedError, type Task, type Verdict } from '../engine/protocol.ts';
import { responseOf, underTerms, withoutEffect } from '../engine/response.ts';
import { readRequest } from '../engine/review.ts';
import { Bodies, Refusal } from './body.ts';
import type { Catalog } from './catalog.ts';
import type { Count, Outcome } from './metrics.ts';
import type { Served } from './slot.ts';

export interface ReviewOptions {
  catalog: Catalog;
  count: Count;
  log: Logger;
  /** Requests in this namespace are let in unseen. */
  acceptedNamespace: string | undefined;
}

const ROUTE = /^\/(validate|audit|validate_raw)\/([^/?]+)(?:\?|$)/;

/** Answers `/validate`, `/audit` and `/validate_raw`. Throws `Refusal`. */
export function reviewRoutes({
  catalog,
  count,
  log,
  acceptedNamespace,
}: ReviewOptions): (request: IncomingMessage) => Promise<object> {
  const bodies = new Bodies();

  async function judge(route: string, id: string, policy: Served, task: Task): Promise<Verdict> {
    const { terms } = policy;
    const isMonitored = terms.policyMode === 'monitor' && route !== 'audit';
    if (acceptedNamespace && route === 'validate') {
      const { request, uid } = readRequest(task);
      if (valueAt(request, 'namespace') === acceptedNamespace) return { uid, allowed: true };
    }
    const startedAt = performance.now();
    const record = (outcome: Outcome): void =>
      count({ policy: id, route, mode: terms.policyMode, outcome }, (performance.now() - startedAt) / 1000);
    try {
      const verdict = underTerms(await policy.evaluate(task), id, terms);
      const outcome = outcomeOf(verdict);
      record(outcome);
      if (outcome === 'failed' || (isMonitored && outcome !== 'allowed')) {
        log[outcome === 'failed' ? 'warn' : 'info'](
          { policy: id, mode: terms.policyMode, outcome, ...subjectOf(task) },
          verdict.message,
        );
      }
      return isMonitored ? withoutEffect(verdict) : verdict;
    } catch (error) {
      if (!(error instanceof OverloadedError)) throw error;
      record('overloaded');
      if (isMonitored) return { uid: readRequest(task).uid, allowed: true };
      throw new Refusal(429, error.message);
    }
  }

  return async (request) => {
    const [, route, id = ''] = ROUTE.exec(request.url ?? '') ?? [];
    if (!route) throw new Refusal(404, 'There is no such route');
    if (request.method !== 'POST') throw new Refusal(405, 'This route takes a POST');
    const policy = catalog.get(id);
    if (!policy) throw new Refusal(404, `This server has no policy ${id.slice(0, 253)}`);
    const type = route === 'validate_raw' ? 'raw' : 'review';
    try {
      const response = responseOf(
        await bodies.use(id, request, (body) => judge(route, id, policy, { type, body })),
      );
      return type === 'raw'
        ? { response }
        : { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    } catch (error) {
      throw error instanceof MalformedError ? new Refusal(400, error.message) : error;
    }
  };
}

function outcomeOf({ failed, allowed, patch }: Verdict): Outcome {
  if (!allowed) return failed ? 'failed' : 'denied';
  return patch ? 'mutated' : 'allowed';
}

/** What a request is about, and nothing of its content. */
function subjectOf(task: Task): Record<string, string | undefined> {
  const { request } = readRequest(task);
  const at = (...path: string[]): string | undefined => {
    const value = valueAt(request, ...path);
    return typeof value === 'string' ? value.slice(0, 253) : undefined;
  };
  const name = at('name') || at('object', 'metadata', 'generateName');
  return {
    operation: at('operation'),
    kind: at('kind', 'kind'),
    namespace: at('namespace'),
    name,
    user: at('userInfo', 'username'),
  };
}
