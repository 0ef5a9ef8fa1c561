import { describe, expect, test } from 'vitest';
import { Cluster } from '../src/api/index.ts';
import { summariseMember } from '../src/inspect/members.ts';
import { untilServed } from '../src/runtime/crd.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  member1,
  member2,
  member3,
  newNamespace,
  patch,
  remove,
  statusJson,
  unique,
} from './support/fleet.ts';
import {
  byKind,
  byName,
  configMap,
  deployment,
  on,
  podSpec,
  policy,
  widgetDefinition,
  withPod,
} from './support/objects.ts';

const replicasOf = async (object) => (await copiesOf(object)).map((copy) => copy?.spec.replicas);
const scheduled = (object) => conditionOf(bindingOf(object), 'Scheduled');
const label = (name, labels) => fleet.patch(Cluster, { name }, { metadata: { labels } });
const dividing = (replicaScheduling, more) => ({ placement: { replicaScheduling, ...more } });

test('replicas are divided by the room that members report, wait when there is none, and rebalance on request', async () => {
  const namespace = await newNamespace();
  // Each member has 32 cores, of which the tunnel's agent takes 20m, and so room for eight of these.
  const large = (name, replicas) =>
    withPod(deployment(namespace, name, replicas), {
      containers: [{ ...podSpec().containers[0], resources: { requests: { cpu: '3990m' } } }],
    });
  const leftBy = (...counts) => counts.map((count) => `${31_980 - 3990 * count}m`.replace(/000m$/, ''));
  const freeCores = async () =>
    (await fleet.list(Cluster)).items.map((cluster) => summariseMember(cluster).free.cpu);
  const lodger = await member1.create(large('lodger', 4));
  await expectSoon(freeCores, leftBy(4, 0, 0));

  const web = large('web', 5);
  await apply(
    web,
    policy(
      namespace,
      'web',
      [byName(web)],
      dividing({ weightPreference: { dynamicWeight: 'AvailableReplicas' } }),
    ),
  );
  await expectSoon(() => replicasOf(web), [1, 2, 2]);
  await expectSoon(freeCores, leftBy(5, 2, 2));

  await apply(large('web', 24));
  await expectSoon(
    () => scheduled(web),
    expect.objectContaining({ reason: 'Unschedulable', message: expect.stringContaining('room for 15') }),
  );
  expect(await replicasOf(web)).toEqual([1, 2, 2]);
  await remove(member1, lodger);
  await expectSoon(() => replicasOf(web), [8, 8, 8]);

  await apply(large('web', 3));
  await expectSoon(() => replicasOf(web), [1, 1, 1]);
  await expectSoon(freeCores, leftBy(1, 1, 1));
  await apply(policy(namespace, 'web', [byName(web)], dividing({ replicaDivisionPreference: 'Aggregated' })));
  await expectStill(() => replicasOf(web), [1, 1, 1]);
  await patch(fleet, bindingOf(web), { spec: { rescheduleTriggeredAt: '2030-01-01T00:00:00Z' } });
  await expectSoon(() => replicasOf(web), [3, undefined, undefined]);
  await remove(fleet, web);
});

test('spread with only a minimum, and spread by label, both place, and a better member takes nothing away', async () => {
  const namespace = await newNamespace();
  const rack = unique('rack');
  await Promise.all([label('member2', { [rack]: 'a' }), label('member3', { [rack]: 'b' })]);
  const [wide, racked] = [configMap(namespace, 'wide'), configMap(namespace, 'racked')];
  const spreading = (object, ...spreadConstraints) =>
    policy(namespace, object.metadata.name, [byName(object)], { placement: { spreadConstraints } });
  await apply(
    wide,
    racked,
    spreading(wide, { minGroups: 2 }),
    spreading(racked, { spreadByLabel: rack, minGroups: 2 }, { maxGroups: 2 }),
  );

  await expectSoon(() => holdersOf(wide), ['member1', 'member2', 'member3']);
  await expectSoon(() => holdersOf(racked), ['member2', 'member3']);
  await label('member1', { [rack]: 'a' });
  await expectStill(() => holdersOf(racked), ['member2', 'member3']);
  await label('member2', { [rack]: null });
  await expectSoon(() => holdersOf(racked), ['member1', 'member3']);
});

test('clusterAffinities use the first group that fits, and go back to it after an edit and not before', async () => {
  const namespace = await newNamespace();
  const main = unique('main');
  const clusterAffinities = [
    { affinityName: 'main', labelSelector: { matchLabels: { [main]: 'yes' } } },
    { affinityName: 'spare', clusterNames: ['member3'] },
  ];
  const web = deployment(namespace, 'web', 1);
  const groupInUse = async () => (await find(fleet, bindingOf(web)))?.status?.schedulerObservingAffinityName;
  await apply(web, policy(namespace, 'web', [byName(web)], { placement: { clusterAffinities } }));
  await expectSoon(groupInUse, 'spare');

  await label('member1', { [main]: 'yes' });
  await expectStill(() => holdersOf(web), ['member3']);
  await apply(deployment(namespace, 'web', 2));
  await expectSoon(() => replicasOf(web), [2, undefined, undefined]);
  expect((await find(member1, web)).status.readyReplicas).toBe(2);
  await expectSoon(groupInUse, 'main');
});

test('a member that does not serve a kind is passed over until it does', async () => {
  const namespace = await newNamespace();
  const definition = widgetDefinition(`${namespace}.test`);
  const widget = { apiVersion: `${namespace}.test/v1`, kind: 'Widget', metadata: { namespace, name: 'one' } };
  await untilServed(fleet, await fleet.create(definition));
  await apply(widget, policy(namespace, 'widgets', [byKind(widget)], on('member2', 'member3')));
  await expectSoon(
    async () => (await scheduled(widget))?.message,
    expect.stringContaining('member2 does not serve Widget'),
  );

  await member3.create(definition);

  await expectSoon(async () => (await find(fleet, bindingOf(widget))).spec.clusters, [{ name: 'member3' }]);
  await eventually(() => find(member3, widget));
});

test('a template that loses the label its policy selects keeps its copies, and status lists it as unmanaged', async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings', { key: 'value' }, { labels: { app: 'web' } });
  await apply(
    settings,
    policy(
      namespace,
      'web',
      [{ ...byKind(settings), labelSelector: { matchLabels: { app: 'web' } } }],
      on('member2'),
    ),
  );
  const copy = await eventually(() => find(member2, settings));

  await patch(fleet, settings, { metadata: { labels: null } });

  await expectSoon(async () => (await scheduled(settings))?.reason, 'NoPolicy');
  expect((await statusJson('-n', namespace)).workloads).toMatchObject([{ managed: false }]);
  expect(await find(member2, settings)).toEqual(copy);
});

describe('a Lazy policy', () => {
  const lazy = (object, member) =>
    policy(object.metadata.namespace, 'lazy', [byKind(object)], {
      ...on(member),
      activationPreference: 'Lazy',
    });

  test('places a new template at once, and holds an edit back until the template next changes', async () => {
    const web = deployment(await newNamespace(), 'web', 1);
    await apply(lazy(web, 'member1'), web);
    await expectSoon(async () => (await find(fleet, web)).status.readyReplicas, 1);

    await apply(lazy(web, 'member2'));
    await expectStill(() => holdersOf(web), ['member1']);
    await patch(fleet, web, { metadata: { annotations: { touched: 'yes' } } });
    await expectSoon(() => holdersOf(web), ['member2']);
  });

  test('leaves a template that was there before it until that changes, and says so', async () => {
    const web = deployment(await newNamespace(), 'web', 1);
    await apply(web, lazy(web, 'member1'));
    await expectSoon(async () => (await scheduled(web))?.reason, 'WaitingForTemplateChange');
    await expectStill(() => holdersOf(web), []);

    await patch(fleet, web, { spec: { replicas: 2 } });
    await expectSoon(() => replicasOf(web), [2, undefined, undefined]);
  });
});

test('a policy says when static weights leave its spreadConstraints without effect', async () => {
  const namespace = await newNamespace();
  const both = policy(
    namespace,
    'both',
    [byKind(configMap())],
    dividing({}, { spreadConstraints: [{ maxGroups: 1 }] }),
  );
  await apply(both);
  await expectSoon(async () => (await conditionOf(both, 'Valid'))?.reason, 'SpreadOverruled');
});

test.each([
  [{ clusterAffinity: {}, clusterAffinities: [{ affinityName: 'a' }] }, 'not both'],
  [{ clusterAffinities: [{ affinityName: 'a' }, { affinityName: 'a' }] }, 'must be unique'],
  [{ spreadConstraints: [{ minGroups: 3, maxGroups: 2 }] }, 'must not be below'],
  [{ spreadConstraints: [{ spreadByField: 'zone', spreadByLabel: 'rack' }] }, 'not both'],
  [{ spreadConstraints: [{ spreadByField: 'zone' }, { spreadByField: 'zone' }] }, 'may be given once'],
  [{ clusterTolerations: [{ value: 'any' }] }, 'needs the operator Exists'],
])('the placement %j is refused', async (placement, problem) => {
  await expect(
    fleet.create(policy('default', 'refused', [byKind(configMap())], { placement }), { dryRun: true }),
  ).rejects.toThrow(problem);
});
