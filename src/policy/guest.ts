import type { HostCapability } from '../api/admission/keys.ts';

// What a policy's code looks like to the worker that runs it, whatever that code is written in.

export interface ResourceKind {
  apiVersion: string;
  kind: string;
}

/** All that a guest can reach outside itself. */
export interface Host {
  /** Blocks until the answer is there. Both sides are JSON, and a refusal throws. */
  call: (capability: HostCapability | (string & {}), payload: string) => string;
  log: (level: string, message: string) => void;
}

/** A verdict as Kubewarden's guests write it. */
export interface Answer {
  accepted: boolean;
  message?: string | null | undefined;
  code?: number | null | undefined;
  mutated_object?: unknown;
  /** From an OPA policy: a JSON Patch, in base64. */
  patch?: string | null | undefined;
  audit_annotations?: Record<string, string> | null | undefined;
  warnings?: string[] | null | undefined;
}

export interface Guest {
  /** Throws if its settings are not valid. */
  checkSettings: () => void;
  /** Throws if it comes to no verdict. */
  evaluate: (request: unknown) => Answer;
}

/** The most that a guest may write in one evaluation. An API server reads no larger object than 3 MiB. */
export const OUTPUT_LIMIT_BYTES = 16 * 1024 * 1024;
