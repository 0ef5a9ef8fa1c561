import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { durationOf, secondsOf } from './duration.ts';

test.each([
  ['0', 0],
  ['0s', 0],
  ['90s', 90],
  ['1h30m', 5400],
  ['5m0s', 300],
  ['0.1h', 360],
  ['.5m', 30],
  ['2000000µs', 2],
  ['1500ms', 2],
  ['1ns', 1],
])('%s is %i seconds', (text, seconds) => {
  expect(secondsOf(text)).toBe(seconds);
});

test.each(['', '5', '1d', '-1s', '5 m', 's', '1e3s', '600000h'])('%j is no duration that fits', (text) => {
  expect(secondsOf(text)).toBeUndefined();
});

test('a duration is written without its zeros', () => {
  expect([0, 59, 1200, 3601, 86_400].map(durationOf)).toEqual(['0s', '59s', '20m', '1h1s', '24h']);
});

test('any count of seconds comes back', () => {
  const property = fc.property(fc.nat(), (seconds) => secondsOf(durationOf(seconds)) === seconds);
  fc.assert(property, { seed: 3 });
});
