import { describe, expect, test } from 'vitest';
import {
  DYNAMIC,
  member,
  NOW,
  request,
  sharesOf,
  STATIC,
  taint,
  targets,
  unreachable,
} from '../../../test/support/scheduling.ts';
import { evictAndSchedule } from './evict.ts';

const failover = { cluster: { purgeMode: 'Gracefully' } };
const ONE = { spreadConstraints: [{ maxGroups: 1 }] };

function run({ unhealthy = {}, failedOn = [], previous, ...fields }) {
  const unhealthySince = new Map(
    Object.entries(unhealthy).map(([name, seconds]) => [name, NOW - seconds * 1000]),
  );
  const move = evictAndSchedule(
    request({ replicas: 4, placement: STATIC, occasion: 'fleet', previous: targets(previous), ...fields }),
    { unhealthySince, failedOn },
  );
  const namesOf = (part) => move[part].map((eviction) => eviction.member).join('');
  return {
    shares: sharesOf(move),
    evicted: namesOf('evicted'),
    stuck: namesOf('stuck'),
    recheckIn: (move.recheckAt - NOW) / 1000,
  };
}

describe('an outage', () => {
  const outage = { members: [member('a'), unreachable('b', 20)], previous: { a: 2, b: 2 } };

  test('moves nothing without failover', () => {
    expect(run(outage)).toMatchObject({ shares: { a: 2, b: 2 }, evicted: '', stuck: '' });
  });

  test.each([failover, { application: { decisionConditions: { tolerationSeconds: 300 } } }])(
    'moves replicas under %j',
    (given) => {
      expect(run({ ...outage, failover: given })).toMatchObject({ shares: { a: 4 }, evicted: 'b' });
    },
  );

  test('waits for as long as it is tolerated', () => {
    const tolerating = (tolerationSeconds) => ({
      ...STATIC,
      clusterTolerations: [
        { key: 'cluster.karmada.io/unreachable', operator: 'Exists', effect: 'NoExecute', tolerationSeconds },
      ],
    });
    expect(run({ ...outage, failover, placement: tolerating(50) })).toMatchObject({
      evicted: '',
      recheckIn: 30,
    });
    expect(run({ ...outage, failover, placement: tolerating(20) })).toMatchObject({ evicted: 'b' });
    expect(run({ ...outage, failover, placement: tolerating(undefined) })).toMatchObject({
      evicted: '',
      recheckIn: Infinity,
    });
  });

  test.each([
    [
      'is the only member named',
      { placement: { clusterAffinity: { clusterNames: ['b'] } }, previous: { b: 4 } },
    ],
    ['has whole copies on every other member already', { placement: {}, previous: { a: 4, b: 4 } }],
    [
      'is beside a member with no room',
      { placement: DYNAMIC, members: [member('a', { room: 1 }), unreachable('b')] },
    ],
    [
      'is beside one that is down and not yet tainted',
      { members: [member('a', { ready: false }), unreachable('b')] },
    ],
    ['is beside one that came back a moment ago', { members: [member('a', { since: 1 }), unreachable('b')] }],
  ])('of a member that %s evicts nothing', (_what, fields) => {
    const given = { ...outage, failover, ...fields };
    expect(run(given)).toMatchObject({ shares: given.previous, evicted: '', stuck: 'b' });
  });

  test('that takes a sound member along keeps its copy too', () => {
    const clusterAffinities = ['ab', 'cd'].map((names) => ({
      affinityName: names,
      clusterNames: names.split(''),
    }));
    const members = [unreachable('a'), member('b'), member('c'), member('d')];
    const placement = { clusterAffinities, spreadConstraints: [{ minGroups: 2 }] };
    expect(run({ placement, failover, members, previous: { a: 4, b: 4 }, affinityName: 'ab' })).toMatchObject(
      { shares: { c: 4, d: 4 }, evicted: 'ab' },
    );
  });

  test('is not made good by a member that would have got a copy anyway', () => {
    expect(
      run({
        placement: {},
        failover,
        members: [member('a'), unreachable('b'), member('c')],
        previous: { a: 4, b: 4 },
      }),
    ).toMatchObject({ evicted: '' });
  });

  test('does not keep another member from being drained', () => {
    const members = [member('a', { taints: [taint('drain', 'NoExecute')] }), unreachable('b'), member('c')];
    expect(run({ members, replicas: 6, previous: { a: 2, b: 2, c: 2 } })).toMatchObject({
      shares: { b: 2, c: 4 },
      evicted: 'a',
    });
  });

  test('of a whole group moves to the next', () => {
    const placement = {
      clusterAffinities: [
        { affinityName: 'main', clusterNames: ['a', 'b'] },
        { affinityName: 'spare', clusterNames: ['c'] },
      ],
    };
    const members = [unreachable('a'), unreachable('b'), member('c')];
    expect(
      run({ placement, failover, members, previous: { a: 4, b: 4 }, affinityName: 'main' }),
    ).toMatchObject({ shares: { c: 4 }, evicted: 'ab' });
    const edited = {
      placement,
      members: ['a', 'b', 'c'].map((name) => member(name)),
      previous: { c: 4 },
      affinityName: 'spare',
      occasion: 'edit',
    };
    expect(run(edited)).toMatchObject({ shares: { a: 4, b: 4 }, evicted: 'c' });
  });
});

test("a person's NoExecute taint evicts with no failover, but never the last copy", () => {
  const drained = member('b', { taints: [taint('maintenance', 'NoExecute')] });
  expect(run({ placement: {}, members: [member('a'), drained], previous: { a: 4, b: 4 } })).toMatchObject({
    shares: { a: 4 },
    evicted: 'b',
  });
  expect(run({ placement: {}, members: [drained], previous: { b: 4 } })).toMatchObject({
    shares: { b: 4 },
    stuck: 'b',
  });
  expect(
    run({ placement: {}, members: [unreachable('a'), drained], previous: { a: 4, b: 4 } }),
  ).toMatchObject({ evicted: '', stuck: 'b' });
});

describe('an unhealthy copy', () => {
  const sick = {
    placement: ONE,
    failover: { application: { decisionConditions: { tolerationSeconds: 60 }, purgeMode: 'Directly' } },
    members: [member('a'), member('b')],
    previous: { a: 4 },
  };

  test('moves when its time is up', () => {
    expect(run({ ...sick, unhealthy: { a: 45 } })).toMatchObject({ shares: { a: 4 }, recheckIn: 15 });
    expect(run({ ...sick, unhealthy: { a: 60 } })).toMatchObject({ shares: { b: 4 }, evicted: 'a' });
    expect(run({ ...sick, unhealthy: { a: 60 }, failover })).toMatchObject({ shares: { a: 4 } });
  });

  test('is not sent back to its member by a group that has both', () => {
    expect(run({ ...sick, placement: {}, previous: { b: 4 }, failedOn: ['a'] }).shares).toEqual({ b: 4 });
  });

  test('does not go back to a member where it failed, although an outage does', () => {
    expect(run({ ...sick, unhealthy: { a: 60 }, failedOn: ['b'] })).toMatchObject({
      shares: { a: 4 },
      stuck: 'a',
    });
    expect(run({ ...sick, members: [unreachable('a'), member('b')], failedOn: ['b'] })).toMatchObject({
      shares: { b: 4 },
    });
  });
});
