import { backoff } from './clock.ts';
import { codeOf } from './errors.ts';
import { NOT_PROCESSED, type HttpResponse } from './exchange.ts';

// Each function gives the wait before the next attempt, or undefined if there must be none. A write is repeated
// only if the server is known not to have acted on it.

const MOST_ATTEMPTS = 10;
const MOST_ATTEMPTS_AFTER_RESET = 3;
const INTERRUPTED = new Set(['ECONNRESET', 'EPIPE', 'ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_SESSION_ERROR']);

export function delayAfterError(error: unknown, method: string, attempt: number): number | undefined {
  const code = codeOf(error) ?? '';
  const mayRepeat =
    code === NOT_PROCESSED
      ? attempt < MOST_ATTEMPTS
      : method === 'GET' && INTERRUPTED.has(code) && attempt < MOST_ATTEMPTS_AFTER_RESET;
  if (!mayRepeat) return undefined;
  return attempt === 1 ? 0 : backoff(attempt, 25, 1000);
}

export function delayAfterRefusal(
  { status, headers }: HttpResponse,
  method: string,
  attempt: number,
  now: number,
): number | undefined {
  // A 500 or 504 may carry Retry-After too, but the write that timed out may still be stored.
  const mayRepeat = status === 429 || status === 503 || (status >= 500 && method === 'GET');
  if (!mayRepeat || attempt >= MOST_ATTEMPTS) return undefined;
  const asked = headers['retry-after'] ?? '';
  const delay = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now;
  if (!Number.isNaN(delay)) return Math.max(0, delay);
  return status === 429 ? backoff(attempt, 250, 5000) : undefined;
}
