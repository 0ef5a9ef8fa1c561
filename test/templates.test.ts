import { describe, expect, test } from 'vitest';
import { ClusterResourceBinding, ResourceBinding } from '../src/api/index.ts';
import { ConfigMap, Namespace, Pod, typeMeta } from '../src/kube/index.ts';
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
  unique,
  worksOf,
} from './support/fleet.ts';
import {
  byKind,
  byName,
  configMap,
  on,
  podSpec,
  policy,
  weighted,
  widgetDefinition,
} from './support/objects.ts';

const ALL = ['member1', 'member2', 'member3'];
const namespaceNamed = (name, metadata = {}) => ({ ...typeMeta(Namespace), metadata: { name, ...metadata } });
const service = (namespace, name, spec) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name },
  spec,
});

describe('namespaces', () => {
  test('reach every member ahead of their contents, with no policy and no failure on the way', async () => {
    const name = unique('new');
    const settings = configMap(name, 'settings');
    await apply(namespaceNamed(name), policy(name, 'all', [byKind(settings)]), settings);

    await expectSoon(async () => (await conditionOf(bindingOf(settings), 'FullyApplied'))?.status, 'True');
    expect(await holdersOf(settings)).toEqual(ALL);
    const { items } = await fleet.list({ apiVersion: 'v1', kind: 'Event' });
    expect(items.filter(({ message }) => message.includes(name))).toEqual([]);
  });

  test('stay off the members when labelled so', async () => {
    const skipped = namespaceNamed(unique('skipped'), {
      labels: { 'namespace.karmada.io/skip-auto-propagation': 'true' },
    });
    await apply(skipped);
    await newNamespace();
    await expectStill(() => holdersOf(skipped), []);
  });

  test("go with their template only where the fleet made them and nothing of anyone else's is in them", async () => {
    const namespace = namespaceNamed(unique('shared'));
    const { name } = namespace.metadata;
    const foundThere = await member1.create(namespace);
    const settings = configMap(name, 'settings');
    await apply(namespace, settings, policy(name, 'all', [byKind(settings)]));
    await expectSoon(() => holdersOf(settings), ALL);
    const stranger = await member2.create(configMap(name, 'stranger'));

    await remove(fleet, namespace);

    await eventually(
      () => worksOf(namespace),
      (works) => works.length === 0,
      { timeoutMs: 60_000 },
    );
    await eventually(
      () => holdersOf(namespace),
      (holders) => expect(holders).toEqual(['member1', 'member2']),
      { timeoutMs: 60_000 },
    );
    expect(await holdersOf(settings)).toEqual([]);
    expect(await find(member1, namespace)).toEqual(foundThere);
    expect((await find(member2, namespace)).status.phase).toBe('Active');
    expect(await find(member2, stranger)).toEqual(stranger);
  });
});

describe('custom kinds', () => {
  test('are dispatched with their CRD in any order, keep large integers exact, and go when the CRD does', async () => {
    const namespace = await newNamespace();
    const definition = widgetDefinition(`${namespace}.test`);
    const spec = { serial: 9_007_199_254_740_993n, list: [null, { a: 1 }] };
    const widget = {
      apiVersion: `${namespace}.test/v1`,
      kind: 'Widget',
      metadata: { namespace, name: 'one' },
      spec,
    };
    await apply(policy(namespace, 'widgets', [byKind(widget)], on('member1')));
    await untilServed(fleet, await fleet.create(definition));
    await apply(widget);
    await expectSoon(async () => (await conditionOf(bindingOf(widget), 'Scheduled'))?.reason, 'NoClusterFit');

    await apply(policy(undefined, namespace, [byName(definition)], on('member1')));

    await expectSoon(async () => (await find(member1, widget))?.spec, spec);
    await expectSoon(async () => (await conditionOf(bindingOf(widget), 'FullyApplied'))?.status, 'True');
    await remove(fleet, definition);
    await expectSoon(() => holdersOf(definition), []);
    await expectSoon(() => worksOf(widget), []);
  });

  test('keep their copies when the version that was dispatched is no longer served', async () => {
    const namespace = await newNamespace();
    const definition = widgetDefinition(`${namespace}.test`, ['v2', 'v1']);
    for (const client of [fleet, member2]) await untilServed(client, await client.create(definition));
    const widget = {
      apiVersion: `${namespace}.test/v1`,
      kind: 'Widget',
      metadata: { namespace, name: 'one' },
    };
    await apply(widget, policy(namespace, 'widgets', [byKind(widget)], on('member2')));
    const copy = await eventually(() => find(member2, widget));

    await patch(fleet, definition, [{ op: 'replace', path: '/spec/versions/1/served', value: false }]);
    await eventually(async () =>
      (await fleet.discovery.all()).resources.every(({ apiVersion }) => apiVersion !== widget.apiVersion),
    );

    // Each change to the policy has the hub look at the template again.
    let edits = 0;
    await expectStill(async () => {
      await apply(policy(namespace, 'widgets', [byName(widget)], on('member2', `other${edits++}`)));
      return find(member2, widget);
    }, copy);
  });
});

describe('what the fleet API adds to a template', () => {
  test('stays behind for a Service, and what the user chose does not', async () => {
    const namespace = await newNamespace();
    const ports = [
      { name: 'free', port: 80 },
      { name: 'chosen', port: 81, nodePort: 30_081 },
    ];
    const [exposed, headless] = [
      service(namespace, 'exposed', { type: 'NodePort', ports }),
      service(namespace, 'headless', { clusterIP: 'None' }),
    ];
    await apply(exposed, headless, policy(namespace, 'all', [byKind(exposed)], on('member1')));

    await expectSoon(async () => (await find(member1, headless))?.spec.clusterIP, 'None');
    await eventually(() => find(member1, exposed));
    const [sent] = (await worksOf(exposed))[0].spec.workload.manifests;
    expect(sent.spec.ports.map(({ nodePort }) => nodePort)).toEqual([undefined, 30_081]);
    expect(Object.keys(sent.spec).filter((field) => /clusterIP|ipFamil/.test(field))).toEqual([]);

    const { clusterIP } = (await find(member1, exposed)).spec;
    // As after an export, which makes the fleet API's address look chosen.
    const exported = (await find(fleet, exposed)).spec.clusterIP;
    await apply({ ...exposed, spec: { ...exposed.spec, clusterIP: exported, selector: { app: 'web' } } });
    await expectSoon(
      async () => (await find(member1, exposed)).spec,
      expect.objectContaining({ clusterIP, selector: { app: 'web' } }),
    );
    await remove(fleet, exposed);
  });

  test('stays behind for a Job, whose completions are divided too', async () => {
    const namespace = await newNamespace();
    const spec = {
      parallelism: 3,
      completions: 6,
      template: { spec: { ...podSpec(), restartPolicy: 'Never' } },
    };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace, name: 'once' }, spec };
    await apply(job, policy(namespace, 'job', [byKind(job)], weighted({ member1: 2, member2: 1 })));

    await expectSoon(
      async () => (await copiesOf(job)).map((copy) => copy?.status.succeeded),
      [4, 2, undefined],
    );
    expect((await fleet.list(Pod, { namespace })).items).toEqual([]);
  });
});

test('a Pod template needs no ServiceAccount or PriorityClass on the fleet API, and an edit reaches its copy', async () => {
  const namespace = await newNamespace();
  const pod = { ...typeMeta(Pod), metadata: { namespace, name: 'solo' }, spec: podSpec() };
  await apply({
    ...pod,
    metadata: { namespace, name: 'inert' },
    spec: { ...podSpec(), priorityClassName: 'none', serviceAccountName: 'none' },
  });
  await apply(pod, policy(namespace, 'pod', [byName(pod)], on('member3')));
  await expectSoon(async () => (await find(member3, pod))?.status.phase, 'Running');

  await patch(fleet, pod, [{ op: 'replace', path: '/spec/containers/0/image', value: 'web:2' }]);

  await expectSoon(async () => (await find(member3, pod)).spec.containers[0].image, 'web:2');
});

test('what Kubernetes, Helm and Fleetkeel keep for themselves is never dispatched, whatever a policy selects', async () => {
  const namespace = await newNamespace();
  const secret = (name, type) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, type });
  const ordinary = secret('ordinary', 'Opaque');
  const selectors = [
    { ...byKind(ordinary), namespace },
    { ...byKind(ordinary), namespace: 'karmada-cluster' },
    { ...byKind(ConfigMap), namespace: 'karmada-system' },
    { ...byKind(ConfigMap), namespace: 'kube-system' },
    { apiVersion: 'v1', kind: 'Service', name: 'kubernetes' },
    { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'cluster-admin' },
    { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'fleetkeel:hub' },
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      name: 'works.work.karmada.io',
    },
    { apiVersion: 'work.karmada.io/v1alpha1', kind: 'Work' },
  ];
  await apply(secret('release', 'helm.sh/release.v1'), ordinary, policy(undefined, namespace, selectors));

  await expectSoon(() => holdersOf(ordinary), ALL);
  const claimed = async () => {
    const lists = await Promise.all([fleet.list(ResourceBinding), fleet.list(ClusterResourceBinding)]);
    const bindings = lists.flatMap(({ items }) => items);
    return bindings
      .filter(
        ({ metadata }) => metadata.annotations?.['clusterpropagationpolicy.karmada.io/name'] === namespace,
      )
      .map(({ metadata }) => metadata.name);
  };
  await expectStill(claimed, ['ordinary-secret']);
});

describe('the fleet API refuses', () => {
  const selectors = [byKind(ConfigMap)];

  test.each([
    ['association', { association: true }],
    ['schedulePriority', { schedulePriority: { priorityClassName: 'high' } }],
    ['statePreservation', { failover: { cluster: { statePreservation: { rules: [] } } } }],
    ['workloadAffinity', { placement: { workloadAffinity: {} } }],
    [
      'overflowAffinities',
      {
        placement: {
          clusterAffinities: [{ affinityName: 'a', overflowAffinities: [{ affinityName: 'b' }] }],
        },
      },
    ],
  ])('%s by name', async (field, spec) => {
    await expect(
      fleet.create(policy('default', 'refused', selectors, spec), { dryRun: true }),
    ).rejects.toThrow(`${field} is not supported`);
  });

  test('no value that asks for nothing', async () => {
    const spec = {
      priority: 0,
      preemption: 'Never',
      association: false,
      schedulerName: 'default-scheduler',
      placement: { clusterTolerations: [] },
    };
    expect(
      (await fleet.create(policy('default', 'exported', selectors, spec), { dryRun: true })).spec,
    ).toMatchObject(spec);
  });

  test('a PropagationPolicy that reaches into another namespace', async () => {
    const reaching = policy('default', 'reaching', [{ ...byKind(ConfigMap), namespace: 'other' }]);
    await expect(fleet.create(reaching, { dryRun: true })).rejects.toThrow('use a ClusterPropagationPolicy');
    const own = policy('default', 'own', [{ ...byKind(ConfigMap), namespace: 'default' }]);
    await expect(fleet.create(own, { dryRun: true })).resolves.toMatchObject({ kind: 'PropagationPolicy' });
  });

  test('an APIService that names a Service', async () => {
    const spec = {
      group: 'refused.test',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: 'default', name: 'none' },
    };
    const aggregated = {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.refused.test' },
      spec,
    };
    await expect(fleet.create(aggregated, { dryRun: true })).rejects.toThrow('would break discovery');
  });
});
