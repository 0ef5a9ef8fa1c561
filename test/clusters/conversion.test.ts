import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { Namespace, typeMeta } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { asInput, kubectl, management, tryKubectl, unique } from '../support/fleet.ts';

// No provider has these kinds, so nothing is built from the objects here.
const INFRA = 'infrastructure.example.com';
const KEY = 'cluster.x-k8s.io/conversion-data';
const APPLIES = [
  ['client-side', []],
  ['server-side', ['--server-side']],
];

let namespace;
beforeEach(async () => {
  const name = (namespace = unique('convert'));
  await management.create({ ...typeMeta(Namespace), metadata: { name } });
  onTestFinished(() => management.delete(Namespace, { name }));
});

const flags = () => ['--context', 'management', '-n', namespace];
const run = async (args, options) => JSON.parse(await kubectl([...flags(), ...args, '-o', 'json'], options));
const apply = (object, mode = ['--server-side']) => run(['apply', ...mode, '-f', '-'], asInput(object));
const at = (version, { apiVersion, kind }) => ({ apiVersion: apiVersion.replace(/[^/]+$/, version), kind });
const read = (version, object) => management.get(at(version, object), { namespace, name: 'edge' });
const patchStored = (object, change) =>
  management.patch(at('v1beta2', object), { namespace, name: 'edge' }, change);

const reference = (kind, more) => ({ apiVersion: `${INFRA}/v1alpha1`, kind, name: 'edge', ...more });
const old = (group, kind, spec) => ({
  apiVersion: `${group}cluster.x-k8s.io/v1beta1`,
  kind,
  metadata: { name: 'edge', annotations: { note: 'mine' } },
  spec,
});
const cluster = (spec) => old('', 'Cluster', spec);
const deployment = (spec, machine) =>
  old('', 'MachineDeployment', {
    clusterName: 'edge',
    selector: { matchLabels: null },
    template: {
      spec: {
        clusterName: 'edge',
        bootstrap: { configRef: reference('BootTemplate') },
        infrastructureRef: reference('BoxTemplate'),
        ...machine,
      },
    },
    ...spec,
  });
const configTemplate = (spec) => old('bootstrap.', 'KubeadmConfigTemplate', { template: { spec } });
const controlPlane = (spec) =>
  old('controlplane.', 'KubeadmControlPlane', {
    version: 'v1.34.1',
    machineTemplate: { infrastructureRef: reference('BoxTemplate') },
    kubeadmConfigSpec: {
      clusterConfiguration: {
        kind: 'ClusterConfiguration',
        apiServer: { extraArgs: { v: '2', 'bind-address': '::' }, timeoutForControlPlane: '1200s' },
      },
    },
    ...spec,
  });

describe.each(APPLIES)('a %s apply at v1beta1', (_name, mode) => {
  test('is stored as v1beta2, reads back as written, and writes nothing the second time', async () => {
    // No controller writes this kind, so any new resource version comes from an apply.
    const template = configTemplate(controlPlane().spec.kubeadmConfigSpec);
    await apply(template, mode);
    const stored = await patchStored(template, { metadata: { labels: { other: 'manager' } } });

    const again = await apply(template, mode);

    expect(again.metadata.resourceVersion).toBe(stored.metadata.resourceVersion);
    expect(again.spec).toEqual(template.spec);
    expect(stored.spec.template.spec).toMatchObject({
      clusterConfiguration: { apiServer: { extraArgs: [{ name: 'bind-address' }, { name: 'v' }] } },
      initConfiguration: { timeouts: { controlPlaneComponentHealthCheckSeconds: 1200 } },
    });
  });

  test.each([
    cluster({ paused: true, infrastructureRef: reference('Network') }),
    deployment({ replicas: 0, strategy: { rollingUpdate: { maxSurge: 2 } } }, { nodeDrainTimeout: '300s' }),
    controlPlane(),
  ])('leaves a $kind as it is, after its controller has written to it', async (object) => {
    await apply(object, mode);
    const before = await eventually(
      () => read('v1beta2', object),
      ({ status }) => status?.conditions !== undefined,
    );

    await apply(object, mode);

    const { metadata, spec } = await read('v1beta2', object);
    expect([metadata.generation, metadata.annotations, spec]).toEqual([
      before.metadata.generation,
      before.metadata.annotations,
      before.spec,
    ]);
  });

  test('removes what it no longer has, and keeps what was set at v1beta2', async () => {
    const first = deployment(
      { replicas: 0, strategy: { rollingUpdate: { maxSurge: 2 } } },
      { nodeDrainTimeout: '300s' },
    );
    await apply(first, mode);
    await patchStored(first, {
      spec: { template: { spec: { deletion: { nodeDeletionTimeoutSeconds: 5 } } } },
    });

    await apply(deployment({ replicas: 0 }, { bootstrap: { dataSecretName: 'data' } }), mode);

    const { spec } = await read('v1beta2', first);
    expect(spec.rollout).toBeUndefined();
    expect(spec.template.spec.bootstrap).toEqual({ dataSecretName: 'data' });
    expect(spec.template.spec.deletion).toEqual({ nodeDeletionTimeoutSeconds: 5 });
  });

  test('removes an argument and a timeout, and keeps a field that only v1beta2 has', async () => {
    const withArgs = (kubeletExtraArgs, more) =>
      configTemplate({ ...more, joinConfiguration: { nodeRegistration: { kubeletExtraArgs } } });
    const timeouts = { etcdAPICallSeconds: 7 };
    await apply(
      withArgs(
        { v: '2', gone: 'soon' },
        { clusterConfiguration: { apiServer: { timeoutForControlPlane: '600s' } } },
      ),
      mode,
    );
    await patchStored(withArgs(), { spec: { template: { spec: { joinConfiguration: { timeouts } } } } });

    await apply(withArgs({ v: '4' }), mode);

    expect((await read('v1beta2', withArgs())).spec.template.spec.joinConfiguration).toEqual({
      nodeRegistration: { kubeletExtraArgs: [{ name: 'v', value: '4' }] },
      timeouts,
    });
  });

  test('can be followed by the same manifest at v1beta2, with the same result', async () => {
    const object = deployment({ replicas: 0, minReadySeconds: 5 }, { nodeDrainTimeout: '5m' });
    await apply(object, mode);
    const { spec } = await read('v1beta2', object);

    const next = await apply({ ...object, ...at('v1beta2', object), spec }, mode);

    expect(next.spec).toEqual(spec);
  });
});

test('scale and patch work at v1beta1, and the later edit wins', async () => {
  const resource = 'machinedeployments.v1beta1.cluster.x-k8s.io/edge';
  const object = await apply(deployment({ replicas: 0 }, { nodeDrainTimeout: '300s' }));

  await kubectl([...flags(), 'scale', resource, '--replicas', '3']);
  await run(['patch', resource, '--type', 'merge', '-p', '{"spec":{"strategy":{"type":"OnDelete"}}}']);

  expect((await read('v1beta2', object)).spec).toMatchObject({
    replicas: 3,
    rollout: { strategy: { type: 'OnDelete' } },
  });
  expect((await run(['get', resource])).spec.template.spec.nodeDrainTimeout).toBe('300s');
  await patchStored(object, { spec: { template: { spec: { deletion: { nodeDrainTimeoutSeconds: 90 } } } } });
  expect((await run(['get', resource])).spec.template.spec.nodeDrainTimeout).toBe('1m30s');
});

test("a reference reads with its namespace, and the version that its kind's CRD names", async () => {
  const controlPlaneRef = {
    apiGroup: 'controlplane.cluster.x-k8s.io',
    kind: 'KubeadmControlPlane',
    name: 'edge',
  };
  const object = { ...cluster({ paused: true, controlPlaneRef }), ...at('v1beta2', cluster()) };
  await apply(object);

  const { metadata, spec } = await read('v1beta1', object);

  expect(spec.controlPlaneRef).toEqual({
    apiVersion: 'controlplane.cluster.x-k8s.io/v1beta1',
    kind: 'KubeadmControlPlane',
    name: 'edge',
    namespace,
  });
  expect(metadata.annotations[KEY]).toBeUndefined();
});

test('an old client waits for old conditions, and adds its own without pinning them', async () => {
  const resource = 'clusters.v1beta1.cluster.x-k8s.io/edge';
  const object = await apply(cluster({}));
  await kubectl([...flags(), 'wait', resource, '--for', 'condition=InfrastructureReady', '--timeout', '60s']);
  await kubectl([...flags(), 'wait', resource, '--for', 'condition=Ready=False', '--timeout', '60s']);
  const own = { type: 'Own', status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z' };
  const change = JSON.stringify([{ op: 'add', path: '/status/conditions/-', value: own }]);

  const { status } = await run([
    'patch',
    resource,
    '--subresource',
    'status',
    '--type',
    'json',
    '-p',
    change,
  ]);

  expect(status.conditions).toContainEqual(own);
  expect((await read('v1beta2', object)).status.deprecated).toEqual({ v1beta1: { conditions: [own] } });
  expect(await kubectl([...flags(), 'get', resource])).toMatch(/AVAILABLE.*\nedge +False /);
});

test('a watch at v1beta1 sees a write at v1beta2', async () => {
  const object = await apply(configTemplate({}));
  const joinConfiguration = { timeouts: { tlsBootstrapSeconds: 120 } };
  let seen;

  for await (const event of management.watch(at('v1beta1', object), { namespace })) {
    seen = event.object?.spec.template.spec.joinConfiguration;
    if (seen) break;
    if (event.type === 'alive') {
      await patchStored(object, { spec: { template: { spec: { joinConfiguration } } } });
    }
  }

  expect(seen).toEqual({ discovery: { timeout: '2m' } });
});

describe('admission', () => {
  const attempt = (object, mode) =>
    tryKubectl([...flags(), 'apply', ...mode, '--dry-run=server', '-f', '-'], asInput(object));
  const current = (object, spec = object.spec) => ({ ...object, ...at('v1beta2', object), spec });
  const newReference = { apiGroup: INFRA, kind: 'BoxTemplate', name: 'edge' };

  test.each([
    [
      'spec.infrastructureRef.namespace must be',
      cluster({ infrastructureRef: reference('Network', { namespace: 'other' }) }),
    ],
    [
      'spec.machineTemplate.infrastructureRef.namespace must be',
      controlPlane({
        machineTemplate: { infrastructureRef: reference('BoxTemplate', { namespace: 'other' }) },
      }),
    ],
    [
      'apiVersion: .* must be a group and a version',
      cluster({ controlPlaneRef: reference('Plane', { apiVersion: 'v1' }) }),
    ],
    ['fieldPath is not supported', cluster({ controlPlaneRef: reference('Plane', { fieldPath: 'spec' }) })],
    ['nodeDrainTimeout: .* must be a duration', deployment({}, { nodeDrainTimeout: '5 minutes' })],
    ['nodeDrainTimeout: .* from 0s to', deployment({}, { nodeDrainTimeout: '600000h' })],
    ['revisionHistoryLimit is not supported', deployment({ revisionHistoryLimit: 10 })],
    ['progressDeadlineSeconds is not supported', deployment({ progressDeadlineSeconds: 60 })],
    [
      'podSubnet is not supported.*clusterNetwork.pods',
      configTemplate({ clusterConfiguration: { networking: { podSubnet: '10.0.0.0/8' } } }),
    ],
    ['useExperimentalRetryJoin is not supported', configTemplate({ useExperimentalRetryJoin: true })],
    [
      'a name cannot be empty',
      configTemplate({ clusterConfiguration: { scheduler: { extraArgs: { '': 'x' } } } }),
    ],
    ['maxSurge must be 0 or 1', controlPlane({ rolloutStrategy: { rollingUpdate: { maxSurge: 2 } } })],
    ['replicas must be odd', controlPlane({ replicas: 2 })],
    [
      'replicas must be odd with stacked etcd',
      current(controlPlane(), {
        replicas: 2,
        version: 'v1.34.1',
        machineTemplate: { spec: { infrastructureRef: newReference } },
      }),
    ],
    ['spec.topology .* is not supported', cluster({ topology: { class: 'a' } })],
    ['ClusterClass. is not supported', current(cluster({ topology: { classRef: { name: 'a' } } }))],
    ['spec.rollout.* not declared', deployment({ rollout: { after: '2026-01-01T00:00:00Z' } })],
    ['spec.strategy.* not declared', current(deployment(), { strategy: { type: 'OnDelete' } })],
  ])('refuses with "%s"', async (message, object) => {
    // A new policy takes a moment to apply.
    await eventually(
      () => attempt(object, ['--server-side']),
      ({ stderr }) => expect(stderr).toMatch(new RegExp(message)),
    );
  });

  test.each(APPLIES)('accepts what asks for nothing, in a %s apply', async (_name, mode) => {
    const exported = deployment(
      { revisionHistoryLimit: 1, progressDeadlineSeconds: 600 },
      { infrastructureRef: reference('BoxTemplate', { namespace, uid: '1' }), nodeDrainTimeout: '0' },
    );
    const empty = configTemplate({
      useExperimentalRetryJoin: false,
      clusterConfiguration: { networking: {}, clusterName: '' },
    });

    for (const object of [exported, empty]) {
      expect(await attempt(object, mode)).toMatchObject({ status: 0, stderr: '' });
    }
  });
});
