import { expect, test } from 'vitest';
import { schedule } from './schedule.ts';

const members = [
  {
    metadata: { name: 'a', labels: { tier: 'gold' } },
    spec: { provider: 'aws', region: 'west', zones: ['w1', 'w2'] },
  },
  { metadata: { name: 'b', labels: { tier: 'gold' } }, spec: { region: 'east', zone: 'e1' } },
  { metadata: { name: 'c' }, spec: {} },
];
const field = (key, operator, ...values) => ({
  fieldSelector: { matchExpressions: [{ key, operator, values }] },
});
const rule = (targetCluster, weight) => ({ targetCluster, weight });
const divided = (...staticWeightList) => ({
  replicaScheduling: { replicaSchedulingType: 'Divided', weightPreference: { staticWeightList } },
});
const run = (placement, replicas, previous = []) =>
  schedule({ identity: 'Deployment.apps/shop/web', placement, replicas, members, previous });
const sharesOf = ({ targets }) => Object.fromEntries(targets.map(({ name, replicas }) => [name, replicas]));

test.each([
  [{}, 'abc'],
  [{ clusterNames: [] }, 'abc'],
  [{ clusterNames: ['c', 'a', 'unknown'] }, 'ac'],
  [{ exclude: ['b'] }, 'ac'],
  [{ labelSelector: { matchLabels: { tier: 'gold' } } }, 'ab'],
  [{ labelSelector: { matchLabels: { tier: 'gold' } }, clusterNames: ['b', 'c'] }, 'b'],
  [field('provider', 'In', 'aws'), 'a'],
  [field('region', 'NotIn', 'west'), 'bc'],
  [field('zone', 'In', 'w2', 'e1'), 'ab'],
  [field('zone', 'NotIn', 'w1'), 'bc'],
])('the affinity %j selects %s', (clusterAffinity, names) => {
  expect(
    run({ clusterAffinity }, undefined)
      .targets.map(({ name }) => name)
      .join(''),
  ).toBe(names);
});

test.each([
  ['are duplicated by default', {}, 2, { a: 2, b: 2, c: 2 }],
  ['are divided evenly with no weights', divided(), 6, { a: 2, b: 2, c: 2 }],
  [
    'go by the highest matching weight, and not to unweighted members',
    divided(rule({ labelSelector: { matchLabels: { tier: 'gold' } } }, 1), rule({ clusterNames: ['a'] }, 3)),
    8,
    { a: 6, b: 2 },
  ],
  [
    'are divided evenly when no weight matches',
    divided(rule({ clusterNames: ['unknown'] }, 1)),
    3,
    { a: 1, b: 1, c: 1 },
  ],
  [
    'leave out a member whose share is zero',
    divided(rule({ clusterNames: ['a'] }, 9), rule({ clusterNames: ['b'] }, 1)),
    2,
    { a: 2 },
  ],
])('replicas %s', (_how, placement, replicas, shares) => {
  expect(sharesOf(run(placement, replicas))).toEqual(shares);
});

test('a kind with no replicas goes to every candidate, whatever the weights', () => {
  expect(run(divided(rule({ clusterNames: ['a'] }, 1)), undefined).targets).toEqual([
    { name: 'a' },
    { name: 'b' },
    { name: 'c' },
  ]);
});

test('zero replicas stay where the workload ran, or go everywhere if it never did', () => {
  expect(sharesOf(run(divided(), 0, [{ name: 'b', replicas: 1 }]))).toEqual({ b: 0 });
  expect(sharesOf(run(divided(), 0))).toEqual({ a: 0, b: 0, c: 0 });
});

test('when no member fits, the last placement stays and scales, and the problem is named', () => {
  const mistyped = { ...divided(), clusterAffinity: { clusterNames: ['aa'] } };
  const previous = [
    { name: 'a', replicas: 4 },
    { name: 'b', replicas: 2 },
  ];
  expect(run(mistyped, 6, previous)).toEqual({
    targets: previous,
    problem: expect.stringContaining('no member named aa'),
  });
  expect(sharesOf(run(mistyped, 9, previous))).toEqual({ a: 6, b: 3 });
  expect(run(mistyped, 6).targets).toEqual([]);
});
