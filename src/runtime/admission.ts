import { isRecord, valueAt } from '../kube/json.ts';
import type { KubeObject } from '../kube/object.ts';

/** Answers one review from an API server. Undefined means that the body is no such review. */
export type Webhook = (review: unknown) => Promise<object | undefined>;

/** A validating webhook for creations and updates. The check gives the reason to refuse, or undefined. */
export function validating(check: (object: KubeObject) => Promise<string | undefined>): Webhook {
  return async (review) => {
    const [uid, object] = [valueAt(review, 'request', 'uid'), valueAt(review, 'request', 'object')];
    if (typeof uid !== 'string' || !isRecord(valueAt(object, 'metadata'))) return undefined;
    const message = await check(object as KubeObject);
    return {
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: { uid, allowed: message === undefined, status: message && { code: 403, message } },
    };
  };
}
