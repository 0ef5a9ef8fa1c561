import { expect, test } from 'vitest';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  eventsOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  member1,
  member2,
  newNamespace,
  patch,
  remove,
  worksOf,
} from './support/fleet.ts';
import {
  byName,
  claim,
  configMap,
  deployment,
  on,
  overridePolicy,
  policy,
  withPod,
} from './support/objects.ts';

const core = (kind, namespace, name) => ({ apiVersion: 'v1', kind, metadata: { namespace, name } });
const bringing = (object, members, spec = {}) =>
  policy(object.metadata.namespace, object.metadata.name, [byName(object)], {
    ...on(...members),
    propagateDeps: true,
    ...spec,
  });
const reading = (namespace, name, settings, image = 'web:1') =>
  withPod(deployment(namespace, name, 1), {
    containers: [{ name: 'web', image, envFrom: [{ configMapRef: { name: settings } }] }],
  });

test('what a workload refers to goes with it, follows edits and moves, and leaves with it, but for its data', async () => {
  const namespace = await newNamespace();
  const [settings, unused] = [configMap(namespace, 'settings'), configMap(namespace, 'unused')];
  const [account, late, data] = [
    core('ServiceAccount', namespace, 'runner'),
    core('Secret', namespace, 'late'),
    claim(namespace, 'data'),
  ];
  const web = withPod(reading(namespace, 'web', 'settings'), {
    serviceAccountName: 'runner',
    imagePullSecrets: [{ name: 'late' }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
  });
  const whereAll = () =>
    Promise.all(
      [settings, account, late, data, unused].map(async (object) => (await holdersOf(object)).join()),
    );
  await apply(settings, unused, account, data, web, bringing(web, ['member1']));
  await expectSoon(whereAll, ['member1', 'member1', '', 'member1', '']);
  expect((await find(fleet, bindingOf(settings))).spec.requiredBy).toEqual([
    { namespace, name: 'web-deployment', clusters: [{ name: 'member1' }] },
  ]);

  await apply(late, { ...settings, data: { key: 'edited' } });
  await expectSoon(async () => (await find(member1, settings)).data, { key: 'edited' });
  await eventually(() => find(member1, late));

  await apply(bringing(web, ['member2']));
  await expectSoon(whereAll, ['member2', 'member2', 'member2', 'member1,member2', '']);
  await Promise.all([bindingOf(data), ...(await worksOf(data))].map((object) => remove(fleet, object)));
  await expectStill(async () => (await find(member1, data)).metadata.deletionTimestamp, undefined);

  await remove(fleet, web);
  await expectSoon(whereAll, ['', '', '', 'member1,member2', '']);
  await expectSoon(() => find(fleet, bindingOf(settings)), undefined);
  await remove(fleet, data);
  await expectSoon(() => holdersOf(data), []);
});

test("a dependency is wherever any dependant or its own policy wants it, and their policies' differences are told", async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  const [first, second] = ['first', 'second'].map((name) => reading(namespace, name, 'settings'));
  await apply(
    settings,
    first,
    second,
    bringing(first, ['member1']),
    bringing(second, ['member2'], { conflictResolution: 'Overwrite' }),
  );
  await expectSoon(() => holdersOf(settings), ['member1', 'member2']);
  await expectSoon(
    () => eventsOf(settings),
    [expect.stringMatching(/^Warning DependencyPolicyConflict .* conflictResolution/)],
  );

  await apply(policy(namespace, 'own', [byName(settings)], on('member2', 'member3')));
  await expectSoon(() => holdersOf(settings), ['member1', 'member2', 'member3']);
  await expectSoon(() => conditionOf(bindingOf(settings), 'DependantsAgree'), undefined);
  await Promise.all([remove(fleet, first), remove(fleet, second)]);
  await expectSoon(() => holdersOf(settings), ['member2', 'member3']);
});

test('a name that an override changed is followed', async () => {
  const namespace = await newNamespace();
  const [plain, local] = [configMap(namespace, 'plain'), configMap(namespace, 'local')];
  const web = reading(namespace, 'web', 'plain');
  const plaintext = [
    {
      operator: 'replace',
      path: '/spec/template/spec/containers/0/envFrom/0/configMapRef/name',
      value: 'local',
    },
  ];
  const renaming = overridePolicy(namespace, 'local', [byName(web)], {
    targetCluster: { clusterNames: ['member2'] },
    overriders: { plaintext },
  });
  await apply(
    plain,
    local,
    renaming,
    web,
    bringing(web, ['member1', 'member2'], { dependentOverrides: ['local'] }),
  );

  await expectSoon(() => Promise.all([plain, local].map(holdersOf)), [['member1'], ['member2']]);
});

test('what the old pods refer to stays until the rollout that drops it is over', async () => {
  const namespace = await newNamespace();
  const [before, after] = [configMap(namespace, 'before'), configMap(namespace, 'after')];
  const web = reading(namespace, 'web', 'before');
  await apply(before, after, web, bringing(web, ['member2']));
  await expectSoon(async () => (await find(fleet, web)).status.readyReplicas, 1);
  await expectSoon(() => holdersOf(before), ['member2']);

  await apply(reading(namespace, 'web', 'after', 'web:broken'));
  await eventually(() => find(member2, after));
  await expectStill(() => holdersOf(before), ['member2']);

  await apply(reading(namespace, 'web', 'after', 'web:2'));
  await expectSoon(() => holdersOf(before), []);
});

test('with the policy gone, dependencies stay as unmanaged as their workload, and catch up when it is back', async () => {
  const namespace = await newNamespace();
  const [settings, web] = [configMap(namespace, 'settings'), reading(namespace, 'web', 'settings')];
  const dataOnMember = async () => (await find(member1, settings))?.data;
  await apply(settings, web, bringing(web, ['member1']));
  await expectSoon(dataOnMember, { key: 'value' });

  await remove(fleet, bringing(web, []));
  await expectSoon(async () => (await conditionOf(bindingOf(web), 'Scheduled'))?.reason, 'NoPolicy');
  await patch(fleet, settings, { data: { key: 'edited' } });
  await expectStill(dataOnMember, { key: 'value' });

  await apply(bringing(web, ['member1']));
  await expectSoon(dataOnMember, { key: 'edited' });
});

test("a dependency outlasts the loss of its dependant's Work and binding, and stays with a copy that is orphaned", async () => {
  const namespace = await newNamespace();
  const [settings, web] = [configMap(namespace, 'settings'), reading(namespace, 'web', 'settings')];
  await apply(settings, web, bringing(web, ['member1']));
  const copy = await eventually(() => find(member1, settings));

  await Promise.all([bindingOf(web), ...(await worksOf(web))].map((object) => remove(fleet, object)));
  await expectStill(() => find(member1, settings), copy);
  await expectSoon(async () => (await conditionOf(bindingOf(web), 'FullyApplied'))?.status, 'True');

  await fleet.delete(web, web.metadata, { propagationPolicy: 'Orphan' });
  await eventually(
    () => worksOf(settings),
    (works) => works.length === 0,
    { timeoutMs: 60_000 },
  );
  expect(await find(member1, settings)).toEqual(copy);
  expect(await holdersOf(web)).toEqual(['member1']);
});

test('a claim that its own policy moves too stays where its workload used it', async () => {
  const namespace = await newNamespace();
  const data = claim(namespace, 'data');
  const web = withPod(deployment(namespace, 'web', 1), {
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
  });
  const own = (member) => policy(namespace, 'data', [byName(data)], on(member));
  await apply(data, web, own('member1'), bringing(web, ['member1']));
  await eventually(async () => (await find(fleet, bindingOf(data)))?.spec.requiredBy);
  const { metadata } = await eventually(() => find(member1, data));

  await apply(bringing(web, ['member2']));
  await expectSoon(
    async () => (await worksOf(web)).map((work) => work.metadata.namespace),
    ['karmada-es-member2'],
  );
  await apply(own('member2'));

  await expectSoon(async () => (await find(fleet, bindingOf(data))).spec.clusters, [{ name: 'member2' }]);
  await expectStill(async () => (await find(member1, data))?.metadata.uid, metadata.uid);
  expect((await find(member1, data)).metadata.deletionTimestamp).toBeUndefined();
});

test('a policy says when application failover would leave dependencies behind', async () => {
  const web = reading(await newNamespace(), 'web', 'settings');
  const forgetful = bringing(web, ['member1'], {
    propagateDeps: false,
    failover: { application: { decisionConditions: {} } },
  });
  await apply(web, forgetful);
  await expectSoon(async () => (await conditionOf(forgetful, 'Valid'))?.reason, 'DependenciesStayBehind');
});
