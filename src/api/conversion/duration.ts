import { RULES } from './schema.ts';
import type { Codec } from './table.ts';

const NANOSECONDS: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 };
// No backslashes, so that it reads the same in JavaScript and in a CEL string.
const TERM = '([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h)';
const SYNTAX = `^(0|(${TERM})+)$`;
const MAX_LENGTH = 32;
const MAX_SECONDS = 2 ** 31 - 1;

/** Of a Go duration such as `1h30m`. It rounds up, because 0 often means that there is no limit. */
export function secondsOf(text: string): number | undefined {
  if (text.length > MAX_LENGTH || !new RegExp(SYNTAX).test(text)) return undefined;
  const terms = [...text.matchAll(new RegExp(TERM, 'g'))].map(
    ([, amount, unit = '']) => Number(amount) * (NANOSECONDS[unit] ?? 0),
  );
  // The first rounding takes away the error of a binary fraction: 0.1h is not more than 360s.
  const microseconds = Math.round(terms.reduce((sum, term) => sum + term, 0) / 1e3);
  const seconds = Math.max(Math.ceil(microseconds / 1e6), terms.some((term) => term >= 1) ? 1 : 0);
  return seconds <= MAX_SECONDS ? seconds : undefined;
}

/** As people write it: `20m`, where Go would say `20m0s`. */
export function durationOf(seconds: number): string {
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return (
    Object.entries(parts).reduce((text, [unit, count]) => (count ? text + count + unit : text), '') || '0s'
  );
}

/** A Go duration in `v1beta1`, and seconds in `v1beta2`. */
export const duration: Codec = {
  v1beta1: (seconds) => (typeof seconds === 'number' ? durationOf(seconds) : undefined),
  v1beta2: (text) => (typeof text === 'string' ? secondsOf(text) : undefined),
  schema: ({ description, default: seconds, minimum = 0, maximum = MAX_SECONDS }) => ({
    type: 'string',
    maxLength: MAX_LENGTH,
    description,
    default: typeof seconds === 'number' ? durationOf(seconds) : undefined,
    [RULES]: [
      {
        rule: `self.matches('${SYNTAX}') && duration(self) >= duration('${minimum}s') && duration(self) <= duration('${maximum}s')`,
        message: `must be a duration such as 90s or 1h30m, from ${durationOf(minimum)} to ${durationOf(maximum)}`,
      },
    ],
  }),
};
