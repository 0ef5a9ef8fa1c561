import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Cluster, Work } from '../../src/api/index.ts';
import { Client, ClusterRoleBinding, loadConfig, Namespace, Secret } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  apply,
  conditionOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  fleetkeel,
  home,
  kubeconfig,
  management,
  member1,
  newNamespace,
  patch,
  remove,
  statusJson,
} from '../support/fleet.ts';
import {
  byKind,
  byName,
  configMap,
  deployment,
  on,
  policy,
  work,
  widgetDefinition,
} from '../support/objects.ts';

// The management API is an ordinary cluster, so it serves here as one that exists already.
const joinAs = (name, context) =>
  fleetkeel(['join', name, '--cluster-kubeconfig', kubeconfig, '--cluster-context', context]);
const memberNames = async () => (await fleet.list(Cluster)).items.map(({ metadata }) => metadata.name);

test('a cluster joins under an account of its own, gets its workloads, and keeps them when it leaves and returns', async () => {
  const namespace = await newNamespace();
  const [settings, byHand] = [configMap(namespace, 'settings'), configMap(namespace, 'by-hand')];
  const definition = widgetDefinition(`${namespace}.test`);
  const widget = { apiVersion: `${namespace}.test/v1`, kind: 'Widget', metadata: { namespace, name: 'one' } };
  await untilServed(fleet, await fleet.create(definition));
  await apply(
    settings,
    widget,
    policy(namespace, 'edge', [settings, widget].map(byKind), on('edge')),
    policy(undefined, namespace, [byName(definition)], on('edge')),
  );

  expect(await succeeds(joinAs('edge', 'management'))).toBe('edge joined the fleet\n');
  await eventually(() => fleet.find(Namespace, { name: 'karmada-es-edge' }));
  await apply(work('edge', 'by-hand', [byHand]));
  const copies = await eventually(
    () => Promise.all([find(management, settings), find(management, byHand)]),
    (found) => found.every(Boolean),
  );

  // It had neither the namespace nor the CRD when it joined.
  await eventually(() => find(management, widget));

  const { data } = await fleet.get(Secret, { namespace: 'karmada-cluster', name: 'edge' });
  expect(Object.keys(data)).toEqual(['caBundle', 'token']);
  const asHub = new Client({
    ...loadConfig({ path: kubeconfig, context: 'management' }),
    user: { token: atob(data.token) },
  });
  const review = await asHub.request({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    body: {},
  });
  expect(review.status.userInfo.username).toMatch(/^system:serviceaccount:fleetkeel-system:fleetkeel-edge-/);

  expect(await succeeds(fleetkeel(['unjoin', 'edge']))).toContain('keep running');
  expect(await memberNames()).not.toContain('edge');
  expect((await fleet.list(Work, { namespace: 'karmada-es-edge' })).items).toEqual([]);
  await expectStill(() => Promise.all([find(management, settings), find(management, byHand)]), copies);
  // The API server authorises from a cache.
  await expectSoon(
    () => asHub.list(Secret).catch(({ message }) => message),
    expect.stringMatching(/forbidden|expired/),
  );
  await expectSoon(() => fleet.find(Secret, { namespace: 'karmada-cluster', name: 'edge' }), undefined);

  await succeeds(joinAs('edge', 'management'));
  await patch(fleet, settings, { data: { key: 'again' } });
  await eventually(
    () => find(management, settings),
    (copy) => copy.data.key === 'again',
    { timeoutMs: 60_000 },
  );
  expect((await find(management, settings)).metadata.uid).toBe(copies[0].metadata.uid);
  await succeeds(fleetkeel(['unjoin', 'edge']));
});

test('the Cluster shows readiness, version, served APIs, nodes and free resources', async () => {
  // A member may be Ready before its nodes have been counted.
  const { status } = await eventually(
    () => fleet.get(Cluster, { name: 'member1' }),
    (cluster) => cluster.status.nodeSummary?.readyNum === 2,
  );
  expect(status).toMatchObject({
    conditions: [{ type: 'Ready', status: 'True', reason: 'ClusterReady' }],
    kubernetesVersion: (await member1.request({ path: '/version' })).gitVersion,
    nodeSummary: { readyNum: 2, totalNum: 2 },
    resourceSummary: { allocatable: { cpu: '32', memory: '128Gi' } },
  });
  expect(
    status.apiEnablements.find(({ groupVersion }) => groupVersion === 'apps/v1').resources,
  ).toContainEqual({ kind: 'Deployment', name: 'deployments' });

  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 2);
  web.spec.template.spec.containers[0].resources = { requests: { 'ephemeral-storage': '6Gi' } };
  await apply(web, policy(namespace, 'web', [byName(web)], on('member1')));
  await expectSoon(async () => (await statusJson()).members[0].free['ephemeral-storage'], '500Gi');
  await remove(fleet, web);
});

test.each([
  ['a cluster that is a member under another name', ['again', 'member1'], 'already the member member1'],
  ['another cluster under a name that is taken', ['member1', 'management'], 'belongs to another cluster'],
  ['the fleet API itself', ['self', 'fleet'], 'is the fleet API itself'],
  ['a name that is not one', ['not.a.label', 'management'], 'lower-case letters'],
  ['a context that does not exist', ['lost', 'nowhere'], 'no context "nowhere"'],
])('join refuses %s in one line, and changes nothing', async (_what, [name, context], problem) => {
  const state = () =>
    Promise.all([
      memberNames(),
      ...[management, member1].map(async (cluster) => (await cluster.list(ClusterRoleBinding)).items.length),
    ]);
  const before = await state();
  const { status, stdout, stderr } = await joinAs(name, context);
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  expect(stderr.split('\n').filter((line) => line && !line.startsWith('Using'))).toEqual([
    expect.stringContaining(problem),
  ]);
  expect(await state()).toEqual(before);
});

test('join says in one line that the credentials for the cluster are no good', async () => {
  const path = join(home, '..', 'expired.kubeconfig');
  const config = { ...loadConfig({ path: kubeconfig, context: 'management' }), user: { token: 'expired' } };
  await writeFile(path, formatKubeconfig({ old: config }));
  const { status, stderr } = await fleetkeel(['join', 'old', '--cluster-kubeconfig', path]);
  expect(status).toBe(1);
  expect(stderr).toMatch(
    /\nerror: Cannot .* on old: Unauthorized; the credentials are wrong or have expired.*\n$/,
  );
});

test('joining a member again under its own name changes nothing', async () => {
  const { metadata } = await fleet.get(Cluster, { name: 'member1' });
  expect(await succeeds(joinAs('member1', 'member1'))).toContain('a member already');
  expect((await fleet.get(Cluster, metadata)).metadata).toMatchObject({
    uid: metadata.uid,
    generation: metadata.generation,
  });
});

test('an address that was given stays through a later join, until another is', async () => {
  const endpoint = async () => (await fleet.get(Cluster, { name: 'member1' })).spec.apiEndpoint;
  const joinAt = (address) =>
    succeeds(
      fleetkeel([
        'join',
        'member1',
        '--cluster-kubeconfig',
        kubeconfig,
        '--cluster-context=member1',
        `--cluster-endpoint=${address}`,
      ]),
    );
  const own = await endpoint();
  await joinAt(own.replace('127.0.0.1', 'localhost'));
  await succeeds(joinAs('member1', 'member1'));
  expect(await endpoint()).toContain('localhost');
  await joinAt(own);
  expect(await endpoint()).toBe(own);
});

test('a second record of one cluster, made by hand, never becomes ready, and can be unjoined', async () => {
  const { apiVersion, kind, spec } = await fleet.get(Cluster, { name: 'member1' });
  const twin = await fleet.create({
    apiVersion,
    kind,
    metadata: { name: 'twin' },
    spec: { ...spec, id: undefined },
  });

  await expectSoon(async () => (await conditionOf(twin, 'Ready'))?.reason, 'DuplicateCluster');
  await succeeds(fleetkeel(['unjoin', 'twin']));

  await expectSoon(
    async () => (await fleet.find(Namespace, { name: 'karmada-es-twin' }))?.status.phase ?? 'Terminating',
    'Terminating',
  );
  await newNamespace();
});

test('a member that cannot be reached can still be unjoined, with a warning about its account', async () => {
  const spec = {
    syncMode: 'Push',
    apiEndpoint: 'https://127.0.0.1:1',
    secretRef: { namespace: 'karmada-cluster', name: 'gone' },
  };
  await fleet.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: spec.secretRef,
    stringData: { token: 'none' },
  });
  const gone = await fleet.create({
    apiVersion: Cluster.apiVersion,
    kind: Cluster.kind,
    metadata: { name: 'gone' },
    spec,
  });
  await expectSoon(async () => (await conditionOf(gone, 'Ready'))?.reason, 'ClusterNotReachable');

  const { status, stderr } = await fleetkeel(['unjoin', 'gone']);

  expect(status).toBe(0);
  expect(stderr).toMatch(/warning: .*kubectl delete clusterrolebinding fleetkeel-gone-/);
  expect(await memberNames()).not.toContain('gone');
});
