import { describe, expect, test } from 'vitest';
import { ConfigMap, Namespace, typeMeta } from '../src/kube/index.ts';
import { consistently } from '../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  copiesOf,
  eventsOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  newNamespace,
  patch,
  remove,
  statusJson,
  unique,
  worksOf,
} from './support/fleet.ts';
import { byKind, byName, configMap, on, overridePolicy, policy } from './support/objects.ts';

const valuesOf = async (object) => (await copiesOf(object)).map((copy) => copy?.data.key);
const setting = (path, value, ...clusterNames) => ({
  targetCluster: { clusterNames },
  overriders: { plaintext: [{ operator: 'replace', path, value }] },
});
const validity = (object, expected) =>
  expectSoon(() => conditionOf(object, 'Valid'), expect.objectContaining(expected));

describe('overrides', () => {
  test('change the copies of the members they name, follow edits, and are undone when deleted', async () => {
    const namespace = await newNamespace();
    const settings = configMap(namespace, 'settings', { key: 'plain' });
    const local = overridePolicy(
      namespace,
      'local',
      [byKind(settings)],
      setting('/data/key', 'north', 'member2'),
    );
    await apply(local, settings, policy(namespace, 'all', [byKind(settings)]));
    await expectSoon(() => valuesOf(settings), ['plain', 'north', 'plain']);

    await patch(fleet, local, { spec: { overrideRules: [setting('/data/key', 'south', 'member3')] } });
    await expectSoon(() => valuesOf(settings), ['plain', 'plain', 'south']);
    await remove(fleet, local);
    await expectSoon(() => valuesOf(settings), ['plain', 'plain', 'plain']);
  });

  test('that fail hold back only that member, and the policy, the binding and status say why', async () => {
    const namespace = await newNamespace();
    const settings = configMap(namespace, 'settings', { key: 'first' });
    await apply(settings, policy(namespace, 'all', [byKind(settings)]));
    await expectSoon(() => valuesOf(settings), ['first', 'first', 'first']);

    const broken = overridePolicy(
      namespace,
      'broken',
      [byKind(settings)],
      setting('/data/kye', 'x', 'member2'),
    );
    const why = expect.stringContaining('cannot replace /data/kye');
    await apply(broken);
    await validity(broken, { status: 'False', reason: 'OverrideFailed', message: why });
    await patch(fleet, settings, { data: { key: 'second' } });

    await expectSoon(() => valuesOf(settings), ['second', 'first', 'second']);
    await expectSoon(
      async () =>
        (await statusJson('-n', namespace)).workloads[0].copies.map(({ state, message }) => [state, message]),
      [
        ['Ready', undefined],
        ['Failed', why],
        ['Ready', undefined],
      ],
    );
    expect((await conditionOf(bindingOf(settings), 'FullyApplied')).status).toBe('False');

    await patch(fleet, broken, { spec: { overrideRules: [setting('/data/key', 'mended', 'member2')] } });
    await expectSoon(() => valuesOf(settings), ['second', 'mended', 'second']);
    await validity(broken, { status: 'True' });
  });

  test('that fail on a new member keep the copy on the old one, and do not keep a Work from being suspended', async () => {
    const namespace = await newNamespace();
    const settings = configMap(namespace, 'settings');
    const one = policy(namespace, 'one', [byKind(settings)], on('member1'));
    await apply(one, settings);
    await expectSoon(() => holdersOf(settings), ['member1']);
    const broken = overridePolicy(namespace, 'broken', [byKind(settings)], setting('/data/kye', 'x'));
    await apply(broken);
    await validity(broken, { reason: 'OverrideFailed' });

    await patch(fleet, one, { spec: { suspension: { dispatching: true } } });
    await expectSoon(
      async () => (await worksOf(settings)).map(({ spec }) => spec.suspendDispatching),
      [true],
    );
    await patch(fleet, one, { spec: { ...on('member2'), suspension: null } });
    await validity(broken, { message: expect.stringContaining('for member2') });
    await expectStill(() => holdersOf(settings), ['member1']);

    await remove(fleet, broken);
    await expectSoon(() => holdersOf(settings), ['member2']);
  });

  test('say so when they select a template at another version than it is dispatched at', async () => {
    const namespace = await newNamespace();
    const spec = {
      maxReplicas: 2,
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'none' },
    };
    const scaler = {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { namespace, name: 'web' },
      spec,
    };
    const older = overridePolicy(namespace, 'older', [{ ...byKind(scaler), apiVersion: 'autoscaling/v1' }]);
    await apply(older, policy(namespace, 'one', [byKind(scaler)], on('member1')), scaler);
    await validity(older, { reason: 'OtherVersion', message: expect.stringContaining('autoscaling/v2') });
    await remove(fleet, scaler);
  });

  test('of the cluster kind apply to Namespaces', async () => {
    const namespace = { ...typeMeta(Namespace), metadata: { name: unique('meshed') } };
    const rule = {
      targetCluster: { clusterNames: ['member1'] },
      overriders: { labelsOverrider: [{ operator: 'add', value: { network: 'one' } }] },
    };
    await apply(overridePolicy(undefined, namespace.metadata.name, [byName(namespace)], rule), namespace);
    await expectSoon(
      async () => (await copiesOf(namespace)).map((copy) => copy && (copy.metadata.labels.network ?? 'none')),
      ['one', 'none', 'none'],
    );
  });

  test.each([
    ['both forms at once', { overrideRules: [{ overriders: {} }], targetCluster: {} }, 'cannot be combined'],
    [
      'json and yaml at once',
      { overriders: { fieldOverrider: [{ fieldPath: '/a', json: [], yaml: [] }] } },
      'either json or yaml',
    ],
    [
      'another namespace',
      { resourceSelectors: [{ ...byKind(ConfigMap), namespace: 'other' }] },
      'must be that of the policy',
    ],
  ])('are refused with %s', async (_what, spec, problem) => {
    await expect(
      fleet.create({ ...overridePolicy('default', 'refused', []), spec }, { dryRun: true }),
    ).rejects.toThrow(problem);
  });
});

test('a policy counts its templates, and names a kind that is not served and a member that does not exist', async () => {
  const namespace = await newNamespace();
  const selectors = [byKind(ConfigMap), { apiVersion: 'apps/v1beta1', kind: 'Deployment' }];
  const mistyped = policy(namespace, 'mistyped', selectors, on('member1', 'membr2'));
  await apply(mistyped, configMap(namespace, 'a'), configMap(namespace, 'b'));

  await validity(mistyped, {
    status: 'False',
    message: expect.stringMatching(/Deployment in apps\/v1beta1.*no member named membr2/),
  });
  await expectSoon(async () => (await find(fleet, mistyped)).status.matchedTemplates, 2);
  await apply(policy(namespace, 'mistyped', [byKind(ConfigMap)], on('member1')));
  await validity(mistyped, { status: 'True' });
});

test('a higher priority takes a template from its policy only by preemption', async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  await apply(policy(namespace, 'first', [byKind(settings)], on('member1')), settings);
  await expectSoon(() => holdersOf(settings), ['member1']);

  const urgent = policy(namespace, 'urgent', [byName(settings)], { ...on('member2'), priority: 10 });
  await apply(urgent);
  await consistently(
    () => holdersOf(settings),
    (holders) => expect(holders).toEqual(['member1']),
    { timeoutMs: 3000 },
  );
  await patch(fleet, urgent, { spec: { preemption: 'Always' } });
  await expectSoon(() => holdersOf(settings), ['member2']);

  const unnamed = policy(namespace, 'unnamed', [byKind(settings)], { preemption: 'Always' });
  await expect(fleet.create(unnamed)).rejects.toThrow('needs a name in every resource selector');
});

test("a policy's suspension holds updates back on the members it names, and lifting it leaves a person's in place", async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings', { key: 'first' });
  const all = policy(namespace, 'all', [byKind(settings)]);
  await apply(all, settings);
  await expectSoon(() => valuesOf(settings), ['first', 'first', 'first']);
  const suspensions = async () => (await worksOf(settings)).map(({ spec }) => spec.suspendDispatching);

  await patch(fleet, (await worksOf(settings))[2], { spec: { suspendDispatching: true } });
  await patch(fleet, all, {
    spec: { suspension: { dispatchingOnClusters: { clusterNames: ['member2', 'member3'] } } },
  });
  await expectSoon(suspensions, [undefined, true, true]);
  const isCurrent = ({ metadata, status }) =>
    status.conditions.every(({ observedGeneration }) => observedGeneration === metadata.generation);
  await expectSoon(async () => (await worksOf(settings)).map(isCurrent), [true, true, true]);
  expect(await eventsOf(settings)).toEqual([]);
  await patch(fleet, settings, { data: { key: 'second' } });
  await expectSoon(() => valuesOf(settings), ['second', 'first', 'first']);

  await patch(fleet, all, { spec: { suspension: null } });
  await expectSoon(() => valuesOf(settings), ['second', 'second', 'first']);
  await expectStill(suspensions, [undefined, undefined, true]);
});
