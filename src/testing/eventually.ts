import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { messageOf } from '../kube/errors.ts';

/** How long to keep looking, and how often. */
export interface WaitOptions {
  /** By default 30 s for `eventually` and 1 s for `consistently`. */
  timeoutMs?: number;
  /** By default 50 ms. */
  intervalMs?: number;
}

/**
 * A predicate, or assertions from any library: it fails by throwing or by returning a falsy value. Returning
 * `undefined` passes, as assertions do, so a predicate must compare: `status?.ready === true`.
 */
export type Check<T> = (value: T) => unknown;

type Attempt<T> = { passed: true; value: T } | { passed: false; seen?: { value: T }; error?: unknown };

const isTruthy: Check<unknown> = Boolean;
// A read that hangs must not hang the test, but one that is merely slow near the end deserves its answer.
const LAST_READ_LIMIT_MS = 5000;

/** Reads until the check passes, by default until the value is truthy, and gives that value. */
export async function eventually<T>(
  read: () => T | Promise<T>,
  check: Check<T> = isTruthy,
  options: WaitOptions = {},
): Promise<T> {
  const { timeoutMs = 30_000, intervalMs = 50 } = options;
  const deadline = performance.now() + timeoutMs;
  let seen: { value: T } | undefined;
  for (;;) {
    const result = await attempt(read, check, deadline);
    if (result.passed) return result.value;
    seen = result.seen ?? seen;
    if (performance.now() >= deadline) {
      throw failure(`Still not so after ${timeoutMs} ms`, seen, result.error);
    }
    await sleep(intervalMs);
  }
}

/** Reads for the whole time, and fails as soon as the check does. Gives the last value. */
export async function consistently<T>(
  read: () => T | Promise<T>,
  check: Check<T> = isTruthy,
  options: WaitOptions = {},
): Promise<T> {
  const { timeoutMs = 1000, intervalMs = 50 } = options;
  const startedAt = performance.now();
  let seen: { value: T } | undefined;
  for (;;) {
    const result = await attempt(read, check, startedAt + timeoutMs);
    const elapsed = Math.round(performance.now() - startedAt);
    if (!result.passed) throw failure(`No longer so after ${elapsed} ms`, result.seen ?? seen, result.error);
    if (elapsed >= timeoutMs) return result.value;
    seen = result;
    await sleep(intervalMs);
  }
}

async function attempt<T>(
  read: () => T | Promise<T>,
  check: Check<T>,
  deadline: number,
): Promise<Attempt<T>> {
  let timer: NodeJS.Timeout | undefined;
  const hung = new Promise<never>((_resolve, reject) => {
    const limit = Math.max(0, deadline - performance.now()) + LAST_READ_LIMIT_MS;
    timer = setTimeout(() => reject(new Error('The last attempt never finished')), limit);
  });
  let seen: { value: T } | undefined;
  try {
    seen = { value: await Promise.race([read(), hung]) };
    const verdict = await Promise.race([check(seen.value), hung]);
    const passed = verdict === undefined || Boolean(verdict);
    return passed ? { passed, value: seen.value } : { passed, seen };
  } catch (error) {
    return { passed: false, seen, error };
  } finally {
    clearTimeout(timer);
  }
}

function failure(what: string, seen: { value: unknown } | undefined, cause: unknown): Error {
  const lines = [
    cause === undefined ? what : `${what}: ${messageOf(cause)}`,
    seen ? `Last value: ${inspect(seen.value, { depth: 8 })}` : 'No value was read.',
  ];
  return new Error(lines.join('\n'), { cause });
}
