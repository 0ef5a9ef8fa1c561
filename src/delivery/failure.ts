import type { FailureKind } from '../api/work/work.ts';
import { ApiError, isNotFound, UnknownKindError } from '../kube/errors.ts';
import { isInvalidField } from './refusals.ts';

/** The member has an object of that name which is someone else's. */
export class NotOursError extends Error {
  override readonly name = 'NotOursError';
}

/** The namespace that a write found missing, if that is why it failed. */
export function missingNamespace(error: unknown): string | undefined {
  const { kind, name } = (isNotFound(error) && error.status.details) || {};
  return kind === 'namespaces' ? name : undefined;
}

/** What sort of thing kept a manifest from its member, so that nobody has to tell from the message. */
export function failureKindOf(error: unknown): FailureKind {
  if (error instanceof NotOursError) return 'NotOurs';
  if (error instanceof UnknownKindError) return 'UnknownKind';
  if (missingNamespace(error)) return 'MissingNamespace';
  if (!(error instanceof ApiError)) {
    return error instanceof Error && error.cause ? failureKindOf(error.cause) : 'Other';
  }
  if (isInvalidField(error)) return 'Invalid';
  const causes = error.status.details?.causes ?? [];
  if (causes.some(({ reason, field }) => reason === 'NamespaceTerminating' || field === 'metadata.uid')) {
    return 'Other';
  }
  // A webhook's denial is a 400 with no reason, unless it says otherwise. A policy's is a 422 that names no field.
  return [403, 422].includes(error.code) || (error.code === 400 && error.reason === '') ? 'Denied' : 'Other';
}
