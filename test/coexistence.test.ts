import { describe, expect, test } from 'vitest';
import { Pod } from '../src/kube/index.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  asInput,
  bindingOf,
  conditionOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  kubectl,
  member1,
  newNamespace,
  patch,
  remove,
  worksOf,
} from './support/fleet.ts';
import { byName, configMap, deployment, on, policy, withPod } from './support/objects.ts';
import { startWebhook } from './support/webhook.ts';

const RETAIN = { 'resourcetemplate.karmada.io/retain-replicas': 'true' };
const place = (object, spec) =>
  apply(
    object,
    policy(object.metadata.namespace, object.metadata.name, [byName(object)], { ...on('member1'), ...spec }),
  );
const withMetadata = (object, fields) => ({ ...object, metadata: { ...object.metadata, ...fields } });
const rolledOut = ({ metadata }, context = 'fleet') =>
  kubectl([
    '--context',
    context,
    '-n',
    metadata.namespace,
    'rollout',
    'status',
    `deployment/${metadata.name}`,
    '--timeout=60s',
  ]);
const scale = (object, replicas) =>
  member1.patch(
    object,
    object.metadata,
    { spec: { replicas } },
    { subresource: 'scale', fieldManager: 'autoscaler' },
  );

describe("a member's own controllers", () => {
  test('may change and add to a copy in a webhook without causing another write', async () => {
    const namespace = await newNamespace();
    const writesOf = await startWebhook(member1, namespace, ({ kind, spec }) =>
      kind === 'Deployment' && !spec.template.spec.containers.some(({ name }) => name === 'proxy')
        ? [
            { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'mirror.test/web:1' },
            {
              op: 'add',
              path: '/spec/template/spec/containers/-',
              value: { name: 'proxy', image: 'proxy:1' },
            },
          ]
        : [],
    );
    const web = deployment(namespace, 'web', 2);
    await place(web);
    await rolledOut(web);

    await expectStill(() => writesOf(web), 1);
    expect((await find(member1, web)).spec.template.spec.containers.map(({ image }) => image)).toEqual([
      'mirror.test/web:1',
      'proxy:1',
    ]);
  });

  test('set the replicas under retain-replicas, through edits and with no write to undo it', async () => {
    const namespace = await newNamespace();
    const writesOf = await startWebhook(member1, namespace);
    const web = withMetadata(deployment(namespace, 'web', 2), { labels: RETAIN });
    await place(web);
    await rolledOut(web);

    await scale(web, 4);
    await expectSoon(async () => (await find(fleet, web)).status.readyReplicas, 4);
    await expectStill(() => writesOf(web), 1);

    await apply(
      withPod(
        { ...web, spec: { ...web.spec, replicas: 3 } },
        { containers: [{ name: 'web', image: 'web:2' }] },
      ),
    );
    await rolledOut(web);
    expect((await find(member1, web)).spec).toMatchObject({
      replicas: 4,
      template: { spec: { containers: [{ image: 'web:2' }] } },
    });

    await apply(deployment(namespace, 'web', 3));
    await expectSoon(async () => (await find(member1, web)).spec.replicas, 3);
  });

  test("may add to a ServiceAccount's pull secrets", async () => {
    const account = {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: await newNamespace(), name: 'runner' },
      imagePullSecrets: [{ name: 'ours' }],
    };
    const pullSecrets = async () => (await find(member1, account))?.imagePullSecrets.map(({ name }) => name);
    await place(account);
    await expectSoon(pullSecrets, ['ours']);

    await patch(member1, account, [{ op: 'add', path: '/imagePullSecrets/-', value: { name: 'theirs' } }]);
    await expectStill(pullSecrets, ['ours', 'theirs']);
    await patch(member1, account, { imagePullSecrets: [{ name: 'theirs' }] });
    await expectSoon(pullSecrets, ['ours']);
  });
});

test('a change to an immutable field is reported once, is not retried, and goes through when the copy is deleted', async () => {
  const namespace = await newNamespace();
  const writesOf = await startWebhook(member1, namespace);
  const settings = configMap(namespace, 'settings');
  await place(settings);
  await eventually(() => find(member1, settings));
  await patch(member1, settings, { immutable: true });

  await apply(configMap(namespace, 'settings', { key: 'edited' }));

  await expectSoon(
    async () => (await find(fleet, bindingOf(settings))).status?.aggregatedStatus?.[0].appliedMessage,
    expect.stringMatching(/immutable.*delete the copy/),
  );
  expect(await conditionOf((await worksOf(settings))[0], 'Stalled')).toMatchObject({
    reason: 'UpdateRefused',
  });
  const tried = writesOf(settings);
  await patch(member1, settings, { metadata: { labels: { touched: 'yes' } } });
  await expectStill(() => writesOf(settings), tried);

  await remove(member1, settings);
  await expectSoon(async () => (await find(member1, settings))?.data, { key: 'edited' });
});

test("Argo CD's tracking marks stay on the fleet API", async () => {
  const labels = { 'argocd.argoproj.io/instance': 'shop', 'app.kubernetes.io/instance': 'shop' };
  const annotations = { 'argocd.argoproj.io/tracking-id': 'shop:/ConfigMap:shop/settings', note: 'mine' };
  const settings = configMap(await newNamespace(), 'settings', {}, { labels, annotations });
  await place(settings);

  const { metadata } = await eventually(() => find(member1, settings));

  expect(
    Object.keys({ ...metadata.labels, ...metadata.annotations }).filter((key) => key.includes('argo')),
  ).toEqual([]);
  expect(metadata).toMatchObject({
    labels: { 'app.kubernetes.io/instance': 'shop' },
    annotations: { note: 'mine' },
  });
});

describe('Overwrite', () => {
  const OVERWRITE = { conflictResolution: 'Overwrite' };
  const withEnv = (web, ...names) =>
    withPod(web, {
      containers: [{ name: 'web', image: 'web:1', env: names.map((name) => ({ name, value: 'on' })) }],
    });
  const podsIn = async (namespace) =>
    (await member1.list(Pod, { namespace })).items.map(({ metadata }) => metadata.uid);
  const KARMADAS = { 'karmada.io/managed': 'true', 'work.karmada.io/permanent-id': '1' };

  test.each([
    [
      'Karmada',
      (web) =>
        member1.create(withMetadata(web, { labels: KARMADAS }), {
          fieldManager: 'karmada-controller-manager',
        }),
    ],
    ['kubectl apply', (web) => kubectl(['--context', 'member1', 'apply', '-f', '-'], asInput(web))],
    ['a tool that applies on the server', (web) => member1.apply(web, { fieldManager: 'terraform' })],
  ])('adopts a Deployment made by %s without a restart, and a later removal works', async (_tool, make) => {
    const namespace = await newNamespace();
    const web = withEnv(deployment(namespace, 'web', 2), 'KEPT', 'DROPPED');
    await make(web);
    await kubectl(['--context', 'member1', '-n', namespace, 'rollout', 'restart', 'deployment/web']);
    await rolledOut(web, 'member1');
    const pods = await eventually(
      () => podsIn(namespace),
      (uids) => uids.length === 2,
    );
    const before = await patch(member1, web, { metadata: { labels: { local: 'yes' } } });

    await place(web, OVERWRITE);
    await rolledOut(web);

    const { metadata, spec } = await find(member1, web);
    expect(spec).toEqual(before.spec);
    expect(await podsIn(namespace)).toEqual(pods);
    expect(Object.keys(metadata.labels)).toEqual(['fleetkeel.io/fleet', 'karmada.io/managed', 'local']);
    expect(metadata.annotations).not.toHaveProperty(['kubectl.kubernetes.io/last-applied-configuration']);
    await apply(withEnv(web, 'KEPT'));
    await expectSoon(
      async () => (await find(member1, web)).spec.template.spec.containers[0].env,
      [{ name: 'KEPT', value: 'on' }],
    );
  });

  test("drops what the old deployer set and the template lacks, but not a controller's additions", async () => {
    const settings = configMap(await newNamespace(), 'settings', { key: 'value' });
    await member1.create(
      { ...settings, data: { key: 'old', stale: 'yes' } },
      { fieldManager: 'kubectl-create' },
    );
    await member1.patch(
      settings,
      settings.metadata,
      { data: { injected: 'yes' } },
      { fieldManager: 'injector' },
    );

    await place(settings, OVERWRITE);

    await expectSoon(async () => (await find(member1, settings)).data, { key: 'value', injected: 'yes' });
  });

  test("leaves a Service's address and a retained count as they are", async () => {
    const namespace = await newNamespace();
    const service = {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace, name: 'front' },
      spec: { type: 'NodePort', ports: [{ port: 80 }] },
    };
    const web = withMetadata(deployment(namespace, 'web', 1), { labels: RETAIN });
    const { spec } = await member1.create(service, { fieldManager: 'helm' });
    await member1.create(deployment(namespace, 'web', 3), { fieldManager: 'helm' });

    await Promise.all([place(service, OVERWRITE), place(web, OVERWRITE)]);

    await rolledOut(web);
    await expectSoon(async () => (await conditionOf(bindingOf(service), 'FullyApplied'))?.status, 'True');
    expect((await find(member1, service)).spec).toEqual(spec);
    expect((await find(member1, web)).spec.replicas).toBe(3);
    await remove(fleet, service);
  });
});

test('a template labelled deletion-protected cannot be deleted until the label goes', async () => {
  const key = 'resourcetemplate.karmada.io/deletion-protected';
  const settings = await fleet.create(
    configMap(await newNamespace(), 'settings', {}, { labels: { [key]: 'Always' } }),
  );
  await expect(remove(fleet, settings)).rejects.toThrow(`remove its label ${key}`);
  await expect(kubectl(['-n', settings.metadata.namespace, 'delete', 'configmaps', '--all'])).rejects.toThrow(
    'is protected',
  );

  await patch(fleet, settings, { metadata: { labels: { [key]: 'Never' } } });
  await eventually(() => remove(fleet, settings));
});
