import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  AGGREGATED,
  DYNAMIC,
  member,
  request,
  sharesOf,
  STATIC,
  taint,
} from '../../../test/support/scheduling.ts';
import { refugesAmong } from './assign.ts';
import { isDivided, totalOf, weightsOverruleSpread } from './request.ts';
import { schedule } from './schedule.ts';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const someNames = fc.subarray(NAMES, { minLength: 1 });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const fleets = fc
  .array(
    fc.record({
      room: fc.nat(40),
      region: fc.constantFrom('east', 'west', 'north'),
      zones: fc.subarray(['z1', 'z2', 'z3'], { minLength: 1, maxLength: 2 }),
      labels: fc.record({ rack: fc.constantFrom('r1', 'r2') }),
      taints: fc.constantFrom([], [], [], [taint('x', 'NoSchedule')], [taint('x', 'PreferNoSchedule')]),
    }),
    { minLength: 1, maxLength: NAMES.length, size: 'max' },
  )
  .map((specs) => specs.map((spec, index) => member(NAMES[index], spec)));

const weighted = fc
  .array(
    fc.record({
      targetCluster: fc.record({ clusterNames: someNames }),
      weight: fc.integer({ min: 1, max: 200 }),
    }),
    { maxLength: 4 },
  )
  .map((staticWeightList) => ({
    replicaScheduling: { ...STATIC.replicaScheduling, weightPreference: { staticWeightList } },
  }));
const bounded = (what) =>
  fc.tuple(fc.nat(3), maybe(fc.nat(2))).map(([minGroups, slack]) => ({
    ...what,
    minGroups,
    maxGroups: slack === undefined ? undefined : minGroups + slack,
  }));
const spreads = fc
  .subarray(
    [
      { spreadByField: 'cluster' },
      { spreadByField: 'region' },
      { spreadByField: 'zone' },
      { spreadByLabel: 'rack' },
    ],
    { maxLength: 3 },
  )
  .chain((kinds) => fc.tuple(...kinds.map(bounded)));
const affinities = fc.oneof(
  fc.constant({}),
  fc.record({ clusterAffinity: fc.record({ exclude: fc.subarray(NAMES, { maxLength: 2 }) }) }),
  fc.record({
    clusterAffinities: fc
      .tuple(someNames, someNames)
      .map((lists) => lists.map((clusterNames, index) => ({ affinityName: `g${index}`, clusterNames }))),
  }),
);
const divisions = fc.oneof(fc.constantFrom(STATIC, DYNAMIC, AGGREGATED), weighted);

function requests(strategies, spreadConstraints = spreads, affinity = affinities) {
  return fc
    .record({
      members: fleets,
      replicas: fc.nat(60),
      identity: fc.string(),
      parts: fc.tuple(strategies, affinity, fc.record({ spreadConstraints })),
    })
    .map(({ parts, ...fields }) => request({ ...fields, placement: Object.assign({}, ...parts) }));
}
const anyRequests = requests(fc.oneof(fc.constant({}), fc.constant({}), divisions));
const noSpread = fc.constant([]);

const check = (arbitrary, property) =>
  fc.assert(fc.property(arbitrary, property), { seed: 20_261_225, numRuns: 1000 });

/** The request that follows a schedule, when its replicas have taken their room. */
function after(first, { targets, affinityName }, fields) {
  const members = first.members.map((cluster) => {
    const pods = String(5 + (targets.find(({ name }) => name === cluster.metadata.name)?.replicas ?? 0));
    return {
      ...cluster,
      status: {
        ...cluster.status,
        resourceSummary: { ...cluster.status.resourceSummary, allocated: { pods } },
      },
    };
  });
  return {
    ...first,
    members,
    previous: targets,
    affinityName,
    refuges: refugesAmong(targets, first),
    ...fields,
  };
}

function scheduled(first) {
  const result = schedule(first);
  fc.pre(!result.problem);
  return result;
}

test('shares sum to the total', () => {
  check(requests(divisions), (first) => {
    expect(totalOf(scheduled(first).targets)).toBe(first.replicas);
  });
});

test('raising the total never lowers a share', () => {
  check(fc.tuple(requests(divisions, noSpread, fc.constant({})), fc.nat(30)), ([first, more]) => {
    const before = scheduled(first);
    const raised = sharesOf(schedule(after(first, before, { replicas: first.replicas + more })));
    expect(before.targets.filter(({ name, replicas }) => (raised[name] ?? 0) < replicas)).toEqual([]);
  });
});

test('the order of inputs does not matter', () => {
  const shuffled = anyRequests.chain((first) =>
    fc.tuple(fc.constant(first), fc.shuffledSubarray(first.members, { minLength: first.members.length })),
  );
  check(shuffled, ([first, members]) => {
    const placement = structuredClone(first.placement);
    placement.spreadConstraints = placement.spreadConstraints.toReversed();
    const preference = placement.replicaScheduling?.weightPreference ?? {};
    preference.staticWeightList &&= preference.staticWeightList.toReversed();
    const result = schedule(first);
    expect(schedule({ ...first, members, placement }).targets).toEqual(result.targets);

    const next = after(first, result, { replicas: first.replicas + 3 });
    expect(schedule({ ...next, previous: next.previous.toReversed() })).toEqual(schedule(next));
  });
});

test('rescheduling an unchanged fleet moves nothing', () => {
  check(anyRequests, (first) => {
    const result = scheduled(first);
    expect(schedule(after(first, result, { occasion: 'fleet' }))).toEqual(result);
  });
});

test('a member that joins takes nothing from any other', () => {
  check(anyRequests, (whole) => {
    const first = { ...whole, members: whole.members.slice(1) };
    const result = scheduled(first);
    const next = after(first, result, { occasion: 'fleet' });
    const joined = schedule({ ...next, members: [whole.members[0], ...next.members] });
    expect(joined.targets).toEqual(expect.arrayContaining(result.targets));
  });
});

test('a member that leaves lowers no share of another', () => {
  check(requests(divisions, noSpread, fc.constant({})), (first) => {
    const result = scheduled(first);
    const next = after(first, result, { occasion: 'fleet' });
    const left = sharesOf(schedule({ ...next, members: next.members.slice(1) }));
    expect(
      result.targets.filter(({ name, replicas }) => name !== 'a' && (left[name] ?? 0) < replicas),
    ).toEqual([]);
  });
});

test('whole copies meet the limits on regions, and divided ones go only where there is room', () => {
  check(anyRequests, (first) => {
    const { placement, members } = first;
    fc.pre(!weightsOverruleSpread(placement));
    const used = scheduled(first).targets.map((target) => ({
      ...target,
      ...members.find(({ metadata }) => metadata.name === target.name),
    }));
    const { minGroups, maxGroups } =
      placement.spreadConstraints.find(({ spreadByField }) => spreadByField === 'region') ?? {};
    const regions = new Set(used.map(({ spec }) => spec.region)).size;
    expect(regions).toBeLessThanOrEqual(maxGroups || Infinity);
    expect(regions).toBeGreaterThanOrEqual(isDivided(placement) ? 1 : minGroups || 1);
    const heedsRoom = [DYNAMIC, AGGREGATED].some(
      ({ replicaScheduling }) => replicaScheduling === placement.replicaScheduling,
    );
    expect(
      used.filter(
        ({ replicas, status }) => heedsRoom && replicas > status.resourceSummary.allocatable.pods - 5,
      ),
    ).toEqual([]);
  });
});
