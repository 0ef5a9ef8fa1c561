import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { controlPlaneNodeNames } from './control-plane-nodes.ts';
import { idOf, isProvided } from './names.ts';

const part = fc.oneof(
  fc.string({ unit: fc.constantFrom('a', 'b', '.', '/', '_', '@', '-', '\0'), maxLength: 4 }),
  fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 }).map((end) => 'a'.repeat(250) + end),
);
const at = fc.record({ namespace: part, name: part });

test('an ordinary name can be read in its id', () => {
  expect(idOf({ namespace: 'shops', name: 'edge-1.eu' })).toBe('shops_edge-1.eu');
});

test("whatever the name, an id is one short file name of its own, and none of the sandbox's", () => {
  fc.assert(
    fc.property(at, at, (one, other) => {
      expect(idOf(one)).toMatch(/^[a-z\d._-]{1,130}$/);
      expect(isProvided(idOf(one))).toBe(true);
      expect(idOf(one) === idOf(other)).toBe(one.namespace === other.namespace && one.name === other.name);
    }),
    { seed: 5, numRuns: 1000 },
  );
});

test("a control-plane node's name is valid for the longest name of a cluster", () => {
  const last = controlPlaneNodeNames(`${'a'.repeat(45)}.${'b'.repeat(17)}`, 99).at(-1);
  expect(last).toBe(`${'a'.repeat(45)}-control-plane-99`);
  expect(controlPlaneNodeNames('a'.repeat(63), 99).at(-1)).toHaveLength(63);
});
