import { expect, test } from 'vitest';
import {
  DYNAMIC,
  member,
  request,
  sharesOf,
  STATIC,
  taint,
  targets,
} from '../../../test/support/scheduling.ts';
import { schedule } from './schedule.ts';

const site = (name, region, room) =>
  member(name, { room, region, provider: region, zones: [region], labels: { site: region } });
const members = [
  site('e1', 'east', 10),
  site('e2', 'east', 50),
  site('e3', 'east', 20),
  site('n1', 'north', 90),
  site('w1', 'west', 30),
  site('w2', 'west', 40),
];
const by = (spreadByField, minGroups, maxGroups) => ({ spreadByField, minGroups, maxGroups });
const run = (spreadConstraints, { placement, ...more } = {}) =>
  schedule(request({ members, replicas: 1, placement: { spreadConstraints, ...placement }, ...more }));
const namesOf = (...args) => Object.keys(sharesOf(run(...args))).join(' ');

test.each([
  ['the roomiest members up to the limit', [{ maxGroups: 2 }], 'e2 n1'],
  ['every member when there is only a minimum', [{ minGroups: 2 }], 'e1 e2 e3 n1 w1 w2'],
  ['the best member of each of the best regions', [by('region', 2, 2), by('cluster', 2, 2)], 'e2 w2'],
  ['more members of those regions up to the limit', [by('region', 2, 2), by('cluster', 2, 3)], 'e2 w1 w2'],
  ['no more regions than needed', [by('region', 1, 3), by('cluster', 1, 6)], 'e1 e2 e3'],
  ['another region when the members are too few', [by('region', 1, 3), by('cluster', 4, 4)], 'e2 e3 w1 w2'],
  [
    'one member a region even past the limit on members',
    [by('region', 3, 3), by('cluster', 1, 1)],
    'e2 n1 w2',
  ],
])('spread takes %s', (_what, constraints, names) => {
  expect(namesOf(constraints)).toBe(names);
});

test.each([by('zone', 2, 2), by('provider', 2, 2), { spreadByLabel: 'site', minGroups: 2, maxGroups: 2 }])(
  '%j works as by region',
  (constraint) => {
    expect(namesOf([constraint, by('cluster', 2, 3)])).toBe('e2 w1 w2');
    expect(namesOf([constraint])).toBe('e1 e2 e3 w1 w2');
  },
);

test('several topologies are met together', () => {
  const mixed = [
    member('a', { region: 'east', provider: 'aws', room: 90 }),
    member('b', { region: 'east', provider: 'gcp', room: 80 }),
    member('c', { region: 'west', provider: 'aws', room: 70 }),
  ];
  expect(namesOf([by('region', 2, 2), by('provider', 1, 1)], { members: mixed })).toBe('a c');
  expect(namesOf([by('region', 1, 1), by('provider', 2, 2)], { members: mixed })).toBe('a b');
});

test('a member that spans zones stands for one of them', () => {
  const spanning = member('a', { zones: ['z1', 'z2'] });
  expect(namesOf([by('zone', 2, 2)], { members: [spanning, member('b', { zones: ['z1'] })] })).toBe('a b');
  expect(run([by('zone', 2, 2)], { members: [spanning] }).problem.reason).toBe('NoClusterFit');
});

test.each([
  [[by('cluster', 7)], 'ask for 7 members, and only 6'],
  [[by('region', 4)], 'ask for 4 regions, and the members that can be used have 3'],
  [[by('region', 1, 1), by('cluster', 4)], 'No choice of members'],
  [[{ spreadByLabel: 'rack' }], 'e1 has no label rack'],
])('%j cannot be met, and says why', (constraints, message) => {
  expect(run(constraints).problem).toEqual({
    reason: 'NoClusterFit',
    message: expect.stringContaining(message),
  });
});

test('members that have the template keep it when better ones come', () => {
  const current = { previous: targets({ e1: 1, n1: 1 }), occasion: 'fleet' };
  expect(namesOf([by('cluster', 2, 2)], current)).toBe('e1 n1');
  expect(namesOf([by('region', 2, 2), by('cluster', 2, 2)], current)).toBe('e1 n1');
});

test('a member is replaced when a change of region breaks the spread', () => {
  expect(
    namesOf([by('region', 2, 2), by('cluster', 2, 2)], {
      previous: targets({ e1: 1, e2: 1 }),
      occasion: 'fleet',
    }),
  ).toBe('e2 w2');
});

test('a member that prefers not to be used comes last', () => {
  const shy = [
    member('a', { room: 90, taints: [taint('old', 'PreferNoSchedule')] }),
    member('b', { room: 1 }),
  ];
  expect(namesOf([{ maxGroups: 1 }], { members: shy })).toBe('b');
});

test('divided replicas give up a current member for a roomier one only if they must', () => {
  const onSmall = { placement: DYNAMIC, previous: targets({ e1: 2 }) };
  expect(sharesOf(run([{ maxGroups: 1 }], { ...onSmall, replicas: 12 }))).toEqual({ e1: 12 });
  expect(sharesOf(run([{ maxGroups: 1 }], { ...onSmall, replicas: 13 }))).toEqual({ n1: 13 });
  expect(run([{ maxGroups: 1 }], { ...onSmall, replicas: 91 }).problem.reason).toBe('Unschedulable');
});

test('static weights overrule it, as upstream', () => {
  expect(namesOf([{ maxGroups: 1 }], { placement: STATIC, replicas: 6 })).toBe('e1 e2 e3 n1 w1 w2');
});
