import { describe, expect, test } from 'vitest';
import { Cluster, ResourceBinding } from '../src/api/index.ts';
import { eventually } from '../src/testing/index.ts';
import * as sandbox from './support/fleet.ts';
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
  kubectl,
  member1,
  member2,
  newNamespace,
  patch,
  remove,
  worksOf,
} from './support/fleet.ts';
import { byKind, byName, configMap, deployment, on, podSpec, policy, weighted } from './support/objects.ts';

const ALL = ['member1', 'member2', 'member3'];
const replicasOf = async (object) => (await copiesOf(object)).map((copy) => copy?.spec.replicas);
const imagesOf = async (object) =>
  (await copiesOf(object)).map((copy) => copy?.spec.template.spec.containers[0].image);
const uidsOf = async (object) => (await copiesOf(object)).map((copy) => copy?.metadata.uid);

describe('with stock kubectl', () => {
  test('a Deployment weighted 3:2:1 lands as 3, 2 and 1, follows edits, is repaired, and goes with its template', async () => {
    const namespace = await newNamespace();
    const web = deployment(namespace, 'web', 6);
    const inNamespace = (...args) => kubectl(['-n', namespace, ...args]);
    const weights = policy(namespace, 'web', [byName(web)], weighted({ member1: 3, member2: 2, member3: 1 }));

    await kubectl(['apply', '-f', '-'], sandbox.asInput(web, weights));
    expect(await inNamespace('rollout', 'status', 'deployment/web', '--timeout=60s')).toContain(
      'successfully rolled out',
    );
    expect((await copiesOf(web)).map((copy) => copy.status.availableReplicas)).toEqual([3, 2, 1]);
    expect((await find(fleet, web)).status).toMatchObject({
      replicas: 6,
      readyReplicas: 6,
      updatedReplicas: 6,
    });
    await inNamespace('wait', '--for=condition=Available', 'deployment/web', '--timeout=30s');

    await inNamespace('set', 'image', 'deployment/web', 'web=web:2');
    await inNamespace('rollout', 'status', 'deployment/web', '--timeout=60s');
    expect(await imagesOf(web)).toEqual(['web:2', 'web:2', 'web:2']);
    expect((await copiesOf(web)).map((copy) => copy.status.updatedReplicas)).toEqual([3, 2, 1]);

    await inNamespace('scale', 'deployment/web', '--replicas=12');
    await expectSoon(() => replicasOf(web), [6, 4, 2]);

    await inNamespace('--context=member1', 'scale', 'deployment/web', '--replicas=1');
    await inNamespace('--context=member2', 'set', 'image', 'deployment/web', 'web=other:9');
    await inNamespace('--context=member3', 'delete', 'deployment/web');
    await expectSoon(() => replicasOf(web), [6, 4, 2]);
    await expectSoon(() => imagesOf(web), ['web:2', 'web:2', 'web:2']);

    await inNamespace('delete', 'deployment/web');
    await expectSoon(() => holdersOf(web), []);
    await expectSoon(() => worksOf(web), []);
    await expectSoon(() => find(fleet, bindingOf(web)), undefined);
  });

  test('rollout status does not succeed while one member of a duplicated Deployment has no pods', async () => {
    const namespace = await newNamespace();
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { namespace, name: 'none' },
      spec: { hard: { pods: '0' } },
    };
    await member2.create(quota);
    await eventually(async () => (await find(member2, quota)).status.hard);
    const web = deployment(namespace, 'web', 2);
    await apply(web, policy(namespace, 'web', [byName(web)], on('member1', 'member2')));

    await expectSoon(async () => (await conditionOf(web, 'Progressing'))?.message, 'Waiting for member2');
    expect((await find(fleet, web)).status.availableReplicas).toBe(2);
    await expectStill(
      () => kubectl(['-n', namespace, 'rollout', 'status', 'deployment/web', '--watch=false']),
      expect.stringMatching(/^Waiting for deployment /),
    );
    await remove(fleet, web);
  });

  test('rollout status reports a release that misses its deadline on a member', async () => {
    const namespace = await newNamespace();
    const web = deployment(namespace, 'web', 1, { progressDeadlineSeconds: 1 });
    web.spec.template.spec = podSpec('web:broken');
    await apply(web, policy(namespace, 'web', [byName(web)], on('member3')));

    const rollout = await sandbox.tryKubectl([
      '-n',
      namespace,
      'rollout',
      'status',
      'deployment/web',
      '--timeout=60s',
    ]);
    expect(rollout).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('exceeded its progress deadline'),
    });
    expect((await conditionOf(web, 'Progressing')).message).toContain('member3');
  });
});

describe('placement', () => {
  test('without replica scheduling every member runs all the replicas, and the binding says so', async () => {
    const namespace = await newNamespace();
    const web = deployment(namespace, 'web', 2);
    await apply(policy(namespace, 'web', [byKind(web)], on('member1', 'member3')), web);

    await expectSoon(() => replicasOf(web), [2, undefined, 2]);
    await expectSoon(async () => (await find(fleet, web)).status.readyReplicas, 4);
    await expectSoon(
      async () => (await find(fleet, bindingOf(web))).status?.aggregatedStatus?.map(({ health }) => health),
      ['Healthy', 'Healthy'],
    );
    const binding = await find(fleet, bindingOf(web));
    expect(binding.spec.clusters).toEqual([
      { name: 'member1', replicas: 2 },
      { name: 'member3', replicas: 2 },
    ]);
    expect(binding.status.conditions).toMatchObject([
      { type: 'Scheduled', status: 'True' },
      { type: 'FullyApplied', status: 'True' },
    ]);
    expect(await sandbox.eventsOf(web)).toEqual([]);
  });

  test("a template follows its members' labels, and is itself never written to", async () => {
    const namespace = await newNamespace();
    const label = (name, value) =>
      fleet.patch(Cluster, { name }, { metadata: { labels: { [namespace]: value } } });
    const settings = await fleet.create(configMap(namespace, 'settings'));
    await label('member1', 'yes');
    const placement = { clusterAffinity: { labelSelector: { matchLabels: { [namespace]: 'yes' } } } };
    await apply(policy(namespace, 'labelled', [byKind(settings)], { placement }));
    await expectSoon(() => holdersOf(settings), ['member1']);

    await label('member2', 'yes');
    await label('member1', null);

    await expectSoon(() => holdersOf(settings), ['member2']);
    expect(await find(fleet, settings)).toEqual(settings);
  });

  test('a ClusterPropagationPolicy places cluster-scoped templates, and those of any namespace by label', async () => {
    const namespace = await newNamespace();
    const labels = { team: namespace };
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: namespace, labels },
      rules: [],
    };
    const [chosen, other] = [configMap(namespace, 'chosen', {}, { labels }), configMap(namespace, 'other')];
    const selectors = [role, chosen].map((object) => ({
      ...byKind(object),
      labelSelector: { matchLabels: labels },
    }));
    await apply(role, chosen, other, policy(undefined, namespace, selectors, on('member2')));

    await expectSoon(() => Promise.all([role, chosen].map(holdersOf)), [['member2'], ['member2']]);
    await expectSoon(async () => (await conditionOf(bindingOf(role), 'FullyApplied'))?.status, 'True');
    expect(await holdersOf(other)).toEqual([]);
  });

  test('a mistyped member name removes nothing, and the binding and the template say what is wrong', async () => {
    const namespace = await newNamespace();
    const settings = configMap(namespace, 'settings');
    await apply(settings, policy(namespace, 'one', [byKind(settings)], on('member1')));
    await expectSoon(() => holdersOf(settings), ['member1']);

    await apply(policy(namespace, 'one', [byKind(settings)], on('membr1')));

    const reason = {
      status: 'False',
      reason: 'NoClusterFit',
      message: expect.stringContaining('no member named membr1'),
    };
    await expectSoon(() => conditionOf(bindingOf(settings), 'Scheduled'), expect.objectContaining(reason));
    await expectSoon(
      () => sandbox.eventsOf(settings),
      [expect.stringMatching(/^Warning ScheduleBindingFailed .*membr1/)],
    );
    await remove(fleet, bindingOf(settings));
    await expectSoon(
      async () => (await find(fleet, bindingOf(settings)))?.spec.clusters,
      [{ name: 'member1' }],
    );
    await expectStill(() => holdersOf(settings), ['member1']);
  });

  test('scaling a divided Deployment to zero keeps its copies', async () => {
    const namespace = await newNamespace();
    const web = deployment(namespace, 'web', 2);
    await apply(web, policy(namespace, 'web', [byName(web)], weighted({ member1: 1, member2: 1 })));
    await expectSoon(() => replicasOf(web), [1, 1, undefined]);
    const uids = await uidsOf(web);

    await patch(fleet, web, { spec: { replicas: 0 } });

    await expectSoon(() => replicasOf(web), [0, 0, undefined]);
    expect(await uidsOf(web)).toEqual(uids);
  });

  test('deleting a policy leaves its copies running and unmanaged, until the template goes', async () => {
    const namespace = await newNamespace();
    const settings = configMap(namespace, 'settings', { key: 'old' });
    const everywhere = policy(namespace, 'all', [byKind(settings)]);
    await apply(settings, everywhere);
    await expectSoon(() => holdersOf(settings), ALL);

    await remove(fleet, everywhere);
    await expectSoon(async () => (await conditionOf(bindingOf(settings), 'Scheduled'))?.reason, 'NoPolicy');
    await patch(fleet, settings, { data: { key: 'new' } });

    await expectStill(
      async () => (await copiesOf(settings)).map((copy) => copy.data.key),
      ['old', 'old', 'old'],
    );
    expect((await sandbox.statusJson('-n', namespace)).workloads).toMatchObject([
      { name: 'settings', managed: false },
    ]);
    await remove(fleet, settings);
    await expectSoon(() => holdersOf(settings), []);
  });

  test('templates whose names differ only in what a binding name loses each get their own', async () => {
    const namespace = await newNamespace();
    const roles = ['a:b', 'a.b', 'A.b', `${'long'.repeat(62)}:x`].map((name) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'Role',
      metadata: { namespace, name },
    }));
    await apply(...roles, policy(namespace, 'roles', [byKind(roles[0])], on('member1')));

    await expectSoon(
      () => Promise.all(roles.map(holdersOf)),
      roles.map(() => ['member1']),
    );
    expect((await fleet.list(ResourceBinding, { namespace })).items).toHaveLength(roles.length);
  });
});

describe("a member's own objects", () => {
  test('are neither overwritten nor deleted under Abort, even with the managed label', async () => {
    const namespace = await newNamespace();
    const theirs = await member1.create(
      configMap(namespace, 'settings', { key: 'theirs' }, { labels: { 'karmada.io/managed': 'true' } }),
    );
    const settings = configMap(namespace, 'settings', { key: 'ours' });
    await apply(settings, policy(namespace, 'all', [byKind(settings)]));

    await expectSoon(async () => (await conditionOf(bindingOf(settings), 'FullyApplied'))?.status, 'False');
    expect((await copiesOf(settings)).map((copy) => copy.data.key)).toEqual(['theirs', 'ours', 'ours']);
    await expectSoon(
      () => sandbox.eventsOf(settings),
      [expect.stringMatching(/^Warning SyncFailed member1: .*is not ours.*Overwrite/)],
    );

    await remove(fleet, settings);
    await expectSoon(() => worksOf(settings), []);
    expect(await copiesOf(settings)).toEqual([theirs, undefined, undefined]);
  });

  test("are taken over in place under Overwrite, unless the template's annotation says abort", async () => {
    const namespace = await newNamespace();
    const theirs = await member1.create(configMap(namespace, 'taken', { key: 'theirs' }));
    const spared = await member1.create(configMap(namespace, 'spared', { key: 'theirs' }));
    const annotations = { 'work.karmada.io/conflict-resolution': 'abort' };
    await apply(
      configMap(namespace, 'taken', { key: 'ours' }),
      configMap(namespace, 'spared', { key: 'ours' }, { annotations }),
      policy(namespace, 'all', [byKind(theirs)], { ...on('member1'), conflictResolution: 'Overwrite' }),
    );

    await expectSoon(() => find(member1, theirs), expect.objectContaining({ data: { key: 'ours' } }));
    await expectSoon(async () => (await conditionOf(bindingOf(spared), 'FullyApplied'))?.status, 'False');
    expect((await find(member1, theirs)).metadata.uid).toBe(theirs.metadata.uid);
    expect(await find(member1, spared)).toEqual(spared);
  });
});
