import type { CelSettings } from '../cel/settings.ts';
import type { CompiledModule } from '../wasm/module.ts';

// What passes between the main thread and a worker.

/** A policy's code with its settings: all that a worker needs to run it. */
export type Definition =
  | { type: 'cel'; settings: CelSettings }
  | { type: 'wasm'; compiled: CompiledModule; settings: Record<string, unknown>; isContextAware: boolean };

/** `review` is an AdmissionReview, and `raw` is any JSON under `request`. Both come as the caller sent them. */
export type Task = { type: 'settings' } | { type: 'review' | 'raw'; body: string };

/** What a policy said of one request, before its mode is applied. */
export interface Verdict {
  uid: string;
  allowed: boolean;
  message?: string | undefined;
  code?: number | undefined;
  causes?: { field?: string; message: string }[] | undefined;
  /** A JSON Patch, in base64. */
  patch?: string | undefined;
  warnings?: string[] | undefined;
  auditAnnotations?: Record<string, string> | undefined;
  /** It said nothing: it crashed, ran out of time or could not be loaded. */
  failed?: boolean | undefined;
}

export type ToWorker =
  | { type: 'run'; program: number; task: Task; definition: Definition | undefined }
  | { type: 'forget'; program: number };

export type FromWorker =
  | { type: 'ready' | 'loaded' }
  | { type: 'verdict'; verdict: Verdict }
  | { type: 'malformed'; message: string }
  | { type: 'call'; capability: string; payload: string }
  | { type: 'log'; level: string; message: string };

export type HostReply = { answer: string } | { refusal: string };

/** The body of a request is not what its route takes. */
export class MalformedError extends Error {
  override readonly name = 'MalformedError';
}

export function failure(uid: string, message: string): Verdict {
  return { uid, allowed: false, code: 500, message, failed: true };
}
