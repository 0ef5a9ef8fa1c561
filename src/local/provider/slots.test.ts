import { expect, test } from 'vitest';
import { freeSlot } from './slots.ts';

const RANGE = { first: 5, last: 7, what: 'machines' };
const holding = (slots) => slots.map((slot) => ({ slot }));

test.each([
  [[], 5],
  [[undefined], 5],
  [[6], 7],
  [[5, 7], 6],
])('with %j in use, the next slot is %i', (taken, next) => {
  expect(freeSlot(RANGE, holding(taken))).toBe(next);
});

test('a full range says how many fit', () => {
  expect(() => freeSlot(RANGE, holding([5, 6, 7]))).toThrow('addresses for 3 machines');
});
