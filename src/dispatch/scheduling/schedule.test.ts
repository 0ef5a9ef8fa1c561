import { describe, expect, test } from 'vitest';
import {
  AGGREGATED,
  DYNAMIC,
  member,
  request,
  sharesOf,
  taint,
  targets as having,
} from '../../../test/support/scheduling.ts';
import { schedule } from './schedule.ts';

const members = [
  member('a', { labels: { tier: 'gold' }, provider: 'aws', region: 'west', zones: ['w1', 'w2'] }),
  member('b', { labels: { tier: 'gold' }, region: 'east', zone: 'e1' }),
  member('c'),
];
const field = (key, operator, ...values) => ({
  fieldSelector: { matchExpressions: [{ key, operator, values }] },
});
const rule = (targetCluster, weight) => ({ targetCluster, weight });
const divided = (...staticWeightList) => ({
  replicaScheduling: { replicaSchedulingType: 'Divided', weightPreference: { staticWeightList } },
});
const run = (placement, replicas, previous = [], more = {}) =>
  schedule(request({ placement, replicas, members, previous, ...more }));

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
    problem: { reason: 'NoClusterFit', message: expect.stringContaining('no member named aa') },
  });
  expect(sharesOf(run(mistyped, 9, previous))).toEqual({ a: 6, b: 3 });
  expect(run(mistyped, 6).targets).toEqual([]);
});

test.each([
  [1, { a: 1 }],
  [5, { a: 2, b: 2, c: 1 }],
  [6, { a: 3, b: 2, c: 1 }],
  [7, { a: 4, b: 2, c: 1 }],
])('weights of 170:110:60 divide %i as Karmada does', (replicas, shares) => {
  const weights = Object.entries({ a: 170, b: 110, c: 60 }).map(([name, weight]) =>
    rule({ clusterNames: [name] }, weight),
  );
  expect(sharesOf(run(divided(...weights), replicas))).toEqual(shares);
});

describe('a change in the fleet', () => {
  const fleet = { occasion: 'fleet' };

  test('gives a new member whole copies, and none of the divided replicas until the next edit', () => {
    const previous = having({ a: 3, b: 3 });
    expect(sharesOf(run({}, 3, previous, fleet))).toEqual({ a: 3, b: 3, c: 3 });
    expect(sharesOf(run(divided(), 6, previous, fleet))).toEqual({ a: 3, b: 3 });
    expect(sharesOf(run(divided(), 6, previous))).toEqual({ a: 2, b: 2, c: 2 });
  });

  test('moves only the replicas that lost their member, to those furthest below their due', () => {
    expect(sharesOf(run(divided(), 6, having({ a: 3, gone: 3 }), fleet))).toEqual({
      a: 3,
      b: expect.any(Number),
      c: expect.any(Number),
    });
    expect(sharesOf(run(divided(), 6, having({ a: 2, b: 2, gone: 2 }), fleet))).toEqual({ a: 2, b: 2, c: 2 });
  });

  test('takes replicas off a member that lost its weight, unless they took refuge there', () => {
    const gold = divided(rule({ labelSelector: { matchLabels: { tier: 'gold' } } }, 1));
    expect(sharesOf(run(gold, 4, having({ a: 2, c: 2 }), fleet))).toEqual({ a: 2, b: 2 });
    expect(sharesOf(run(gold, 4, having({ c: 4 }), { ...fleet, refuges: ['c'] }))).toEqual({ c: 4 });
  });
});

describe('a member that does not have the template yet', () => {
  const namesWith = (b, placement = {}, more = {}) =>
    Object.keys(sharesOf(run(placement, 1, [], { members: [member('a'), b], ...more }))).join('');

  test.each([
    ['NoSchedule', [], 'a'],
    ['NoExecute', [], 'a'],
    ['PreferNoSchedule', [], 'ab'],
    ['NoSchedule', [{ key: 'gpu', value: 'yes' }], 'ab'],
    ['NoSchedule', [{ key: 'gpu', value: 'no' }], 'a'],
    ['NoSchedule', [{ key: 'gpu', operator: 'Exists', effect: 'NoExecute' }], 'a'],
    ['NoExecute', [{ operator: 'Exists' }], 'ab'],
    ['NoExecute', [{ operator: 'Exists', tolerationSeconds: 0 }], 'a'],
  ])('with a %s taint and the tolerations %j leaves %s', (effect, clusterTolerations, names) => {
    expect(
      namesWith(member('b', { taints: [{ ...taint('gpu', effect), value: 'yes' }] }), { clusterTolerations }),
    ).toBe(names);
  });

  test('must serve its kind, or be getting its CRD', () => {
    const lacking = member('b', { serves: [] });
    expect(namesWith(lacking)).toBe('a');
    expect(namesWith(lacking, {}, { gettingKind: new Set(['b']) })).toBe('ab');
    expect(run({}, 1, [], { members: [lacking] }).problem.message).toContain(
      'b does not serve Deployment in apps/v1',
    );
  });

  test('is held to that, and one that has it is not', () => {
    const unfit = member('b', { serves: [], taints: [taint('gpu', 'NoSchedule')] });
    expect(namesWith(unfit, {}, { previous: having({ b: 1 }) })).toBe('ab');
  });
});

describe('by room', () => {
  const roomy = {
    members: [member('a', { room: 10 }), member('b', { room: 20 }), member('c', { room: 30 })],
  };

  test.each([
    ['are weighed by it', DYNAMIC, 6, {}, { a: 1, b: 2, c: 3 }],
    ['stay as they are while the total does', DYNAMIC, 6, { a: 6 }, { a: 6 }],
    ['are added by it', DYNAMIC, 12, { a: 6 }, { a: 7, b: 2, c: 3 }],
    ['are taken away in proportion', DYNAMIC, 3, { a: 4, c: 2 }, { a: 2, c: 1 }],
    ['are taken away among current candidates only', DYNAMIC, 3, { a: 4, b: 2, gone: 6 }, { a: 2, b: 1 }],
    ['go to the roomiest member if they fit there', AGGREGATED, 30, {}, { c: 30 }],
    ['are shared among the fewest that have it', AGGREGATED, 35, {}, { b: 14, c: 21 }],
    ['are added where some run already', AGGREGATED, 8, { a: 2 }, { a: 8 }],
    ['are gathered as they become fewer', AGGREGATED, 5, { b: 14, c: 21 }, { c: 5 }],
  ])('replicas %s', (_how, placement, replicas, previous, shares) => {
    expect(sharesOf(run(placement, replicas, having(previous), roomy))).toEqual(shares);
  });

  test('a rebalance counts the room that the replicas take now', () => {
    expect(sharesOf(run(DYNAMIC, 10, having({ a: 10 }), { ...roomy, occasion: 'rebalance' }))).toEqual({
      a: 3,
      b: 3,
      c: 4,
    });
  });

  test('replicas that do not fit are not sent, and those that run stay', () => {
    expect(run(DYNAMIC, 100, having({ a: 4 }), roomy)).toEqual({
      targets: having({ a: 4 }),
      problem: {
        reason: 'Unschedulable',
        message: '96 more replicas are needed, and the members have room for 60. The last placement stays',
      },
    });
  });
});

describe('clusterAffinities', () => {
  const groups = (...lists) => ({
    clusterAffinities: lists.map((clusterNames) => ({ affinityName: clusterNames.join('+'), clusterNames })),
  });

  test('are tried in order, and all that fail are explained', () => {
    expect(run(groups(['x'], ['b'], ['a']), 1)).toEqual({ targets: having({ b: 1 }), affinityName: 'b' });
    expect(run(groups(['x'], ['y']), 1).problem.message).toMatch(/^x: .* named x\. y: .* named y$/);
  });

  test('pass over a group that has no room', () => {
    const tight = [member('a', { room: 2 }), member('b', { room: 9 })];
    expect(run({ ...groups(['a'], ['b']), ...DYNAMIC }, 5, [], { members: tight }).affinityName).toBe('b');
  });

  test('go back to an earlier group only after an edit, or when no later one fits', () => {
    const onB = { affinityName: 'b', occasion: 'fleet' };
    expect(run(groups(['a'], ['b']), 1, having({ b: 1 }), onB).affinityName).toBe('b');
    expect(run(groups(['a'], ['b']), 1, having({ b: 1 }), { ...onB, occasion: 'edit' }).affinityName).toBe(
      'a',
    );
    expect(
      run(groups(['a'], ['b']), 1, having({ b: 1 }), { ...onB, members: [member('a')] }).affinityName,
    ).toBe('a');
  });
});
