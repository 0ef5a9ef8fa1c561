import type { Terms } from './entries.ts';
import type { Verdict } from './protocol.ts';

/** The `response` of an AdmissionReview. */
export interface Response {
  uid: string;
  allowed: boolean;
  status?:
    | {
        message?: string | undefined;
        code?: number | undefined;
        details?: Pick<Verdict, 'causes'> | undefined;
      }
    | undefined;
  patchType?: 'JSONPatch' | undefined;
  patch?: string | undefined;
  warnings?: string[] | undefined;
  auditAnnotations?: Record<string, string> | undefined;
}

/** The verdict that holds in protect mode. */
export function underTerms(verdict: Verdict, id: string, terms: Terms): Verdict {
  const { allowedToMutate, message } = terms;
  if (verdict.patch && !allowedToMutate) {
    const refusal = `Request rejected by policy ${id}. The policy attempted to mutate the request, but it is currently configured to not allow mutations.`;
    return underTerms(
      { ...verdict, allowed: false, patch: undefined, code: undefined, message: refusal },
      id,
      terms,
    );
  }
  // Whoever reads of a failure needs its own words.
  if (verdict.allowed || !message || (verdict.failed && verdict.message)) return verdict;
  const original = verdict.message === undefined ? [] : [{ message: verdict.message }];
  return { ...verdict, message, causes: [...(verdict.causes ?? []), ...original] };
}

/** In monitor mode, all that is left of a verdict. */
export function withoutEffect({ uid, warnings, auditAnnotations }: Verdict): Verdict {
  return { uid, allowed: true, warnings, auditAnnotations };
}

export function responseOf(verdict: Verdict): Response {
  const { uid, allowed, message, code, causes, patch, warnings, auditAnnotations } = verdict;
  const details = causes?.length ? { causes } : undefined;
  return {
    uid,
    allowed,
    status: allowed ? undefined : { message, code: verdict.failed ? 500 : code, details },
    patchType: patch ? 'JSONPatch' : undefined,
    patch,
    warnings,
    auditAnnotations,
  };
}
