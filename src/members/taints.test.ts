import { expect, test } from 'vitest';
import { taintLimitOf, withOutageTaint } from './taints.ts';

const UNREACHABLE = 'cluster.karmada.io/unreachable';
const NOT_READY = 'cluster.karmada.io/not-ready';

test.each([
  [undefined, undefined, 30_000],
  [undefined, 90, 90_000],
  ['5', 90, 5000],
  ['0', undefined, 30_000],
  ['soon', undefined, 30_000],
])('with the annotation %s and the flag %s, a member may be silent for %i ms', (own, hubs, limit) => {
  expect(taintLimitOf({ metadata: { annotations: { 'fleetkeel.io/taint-after-seconds': own } } }, hubs)).toBe(
    limit,
  );
});

test("an outage keeps its date when its nature changes, and its end leaves a person's taints", () => {
  const theirs = { key: UNREACHABLE, effect: 'NoExecute' };
  const ours = { key: UNREACHABLE, effect: 'NoSchedule', timeAdded: '2030-01-01T00:00:00Z' };
  expect(withOutageTaint([ours, theirs], UNREACHABLE)).toEqual([ours, theirs]);
  expect(withOutageTaint([ours, theirs], NOT_READY)).toEqual([theirs, { ...ours, key: NOT_READY }]);
  expect(withOutageTaint([ours, theirs], undefined)).toEqual([theirs]);
});
