import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { divide } from './divide.ts';

const SEEDED = { seed: 2, numRuns: 300 };
const weightsOf = (...weights) => new Map(weights.map((weight, index) => [`m${index}`, weight]));
const sharesOf = (total, weights, salt = 'salt') =>
  [...weights.keys()].map((name) => divide(total, weights, salt).get(name));
const anyWeights = fc
  .array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 1000 })), {
    minLength: 1,
    maxLength: 8,
  })
  .map((weights) => weightsOf(...weights));

test.each([
  [6, [3, 2, 1], [3, 2, 1]],
  [1, [170, 110, 60], [1, 0, 0]],
  [5, [170, 110, 60], [2, 2, 1]],
  [6, [170, 110, 60], [3, 2, 1]],
  [7, [170, 110, 60], [4, 2, 1]],
  [2, [3, 1], [1, 1]],
  [2_100_000_000, [2, 1], [1_400_000_000, 700_000_000]],
])('%i by weights %j is %j', (total, weights, shares) => {
  expect(sharesOf(total, weightsOf(...weights))).toEqual(shares);
});

test('the shares sum to the total, and one more unit lowers none', () => {
  fc.assert(
    fc.property(anyWeights, fc.nat(5000), (weights, total) => {
      const [before, after] = [sharesOf(total, weights), sharesOf(total + 1, weights)];
      expect(before.reduce((sum, share) => sum + share)).toBe(total);
      expect(after.map((share, index) => share - before[index]).filter(Boolean)).toEqual([1]);
    }),
    SEEDED,
  );
});

test("no unit would have a stronger claim elsewhere, which is what makes it Webster's method", () => {
  fc.assert(
    fc.property(anyWeights, fc.integer({ min: 1, max: 5000 }), (weights, total) => {
      const shares = [...divide(total, weights, 'salt')];
      const weakestGiven = Math.min(
        ...shares
          .filter(([, share]) => share > 0)
          .map(([name, share]) => weights.get(name) / (2 * share - 1)),
      );
      expect(
        Math.max(...shares.map(([name, share]) => weights.get(name) / (2 * share + 1))),
      ).toBeLessThanOrEqual(weakestGiven);
    }),
    SEEDED,
  );
});

test('the order of the members does not matter', () => {
  fc.assert(
    fc.property(anyWeights, fc.nat(50), (weights, total) => {
      expect(divide(total, new Map([...weights].toReversed()), 'salt')).toEqual(
        divide(total, weights, 'salt'),
      );
    }),
    SEEDED,
  );
});

test('single replicas of many workloads spread over equal members', () => {
  const winners = Array.from({ length: 300 }, (_, index) =>
    sharesOf(1, weightsOf(1, 1, 1), `workload-${index}`).indexOf(1),
  );
  for (const member of [0, 1, 2]) {
    expect(winners.filter((winner) => winner === member).length).toBeGreaterThan(70);
  }
});
