import { describe, expect, test } from 'vitest';
import { untilServed } from '../src/runtime/crd.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  copiesOf,
  expectSoon,
  find,
  fleet,
  kubectl,
  member1,
  member2,
  newNamespace,
  remove,
  tryKubectl,
  worksOf,
} from './support/fleet.ts';
import {
  byKind,
  byName,
  claim,
  configMap,
  deployment,
  job,
  on,
  overridePolicy,
  podSpec,
  policy,
  weighted,
  widgetDefinition,
  workload,
} from './support/objects.ts';

const TWO = on('member1', 'member2');
const statusOf = async (object) => (await find(fleet, object)).status;
const expectStatus = (object, fields) =>
  eventually(
    () => statusOf(object),
    (status) => expect(status).toMatchObject(fields),
  );
const place = (object, spec = TWO) =>
  apply(object, policy(object.metadata.namespace, object.metadata.name, [byName(object)], spec));
const rollout = ({ kind, metadata }, seconds) =>
  tryKubectl([
    '-n',
    metadata.namespace,
    'rollout',
    'status',
    `${kind}/${metadata.name}`,
    `--timeout=${seconds}s`,
  ]);

/** Stands in for a controller that the sandbox does not have. */
async function report(member, object, status) {
  await eventually(() => find(member, object));
  await member.patch(object, object.metadata, { status }, { subresource: 'status' });
}

describe.each([
  ['StatefulSet', { replicas: 2 }, { replicas: 4, readyReplicas: 4, updatedReplicas: 4, currentReplicas: 4 }],
  ['DaemonSet', {}, { desiredNumberScheduled: 4, numberReady: 4, updatedNumberScheduled: 4 }],
])('kubectl rollout status on a %s', (kind, spec, counts) => {
  test('waits for every member, through an update, and does not succeed while one is broken', async () => {
    const namespace = await newNamespace();
    const set = workload(kind, namespace, 'set', spec);
    await place(set);
    expect(await rollout(set, 60)).toMatchObject({ status: 0 });
    await expectStatus(set, { ...counts, observedGeneration: 1 });
    await kubectl(['-n', namespace, 'wait', '--for=condition=Available', `${kind}/set`]);

    await kubectl(['-n', namespace, 'set', 'image', `${kind}/set`, 'web=web:2']);
    expect(await rollout(set, 60)).toMatchObject({ status: 0 });
    const { items } = await member2.list({ apiVersion: 'v1', kind: 'Pod' }, { namespace });
    expect(
      items.filter(({ metadata }) => !metadata.deletionTimestamp).map((pod) => pod.spec.containers[0].image),
    ).toEqual(['web:2', 'web:2']);

    const imageOverrider = [{ component: 'Tag', operator: 'replace', value: 'broken' }];
    await apply(
      overridePolicy(namespace, 'break', [byName(set)], {
        targetCluster: { clusterNames: ['member2'] },
        overriders: { imageOverrider },
      }),
    );
    await expectSoon(async () => (await conditionOf(set, 'Available')).message, 'Not available on member2');
    expect(await rollout(set, 2)).toMatchObject({ status: 1 });
  });
});

test('a divided StatefulSet ends with its revisions equal, as Argo CD needs', async () => {
  const set = workload('StatefulSet', await newNamespace(), 'set', { replicas: 3 });
  await place(set, weighted({ member1: 2, member2: 1 }));
  await expectStatus(set, { replicas: 3, readyReplicas: 3, observedGeneration: 1 });
  const { updateRevision } = (await find(member1, set)).status;
  await expectStatus(set, { updateRevision, currentRevision: updateRevision });
});

test('kubectl rollout status succeeds when an override runs fewer replicas than the template has', async () => {
  const web = deployment(await newNamespace(), 'web', 5);
  const plaintext = [{ operator: 'replace', path: '/spec/replicas', value: 1 }];
  await apply(overridePolicy(web.metadata.namespace, 'few', [byName(web)], { overriders: { plaintext } }));
  await place(web, { ...TWO, dependentOverrides: ['few'] });

  expect(await rollout(web, 60)).toMatchObject({ status: 0 });
  expect((await copiesOf(web)).map((copy) => copy?.status.readyReplicas)).toEqual([1, 1, undefined]);
});

test('a ReplicaSet and its disruption budget are summed', async () => {
  const namespace = await newNamespace();
  const set = workload('ReplicaSet', namespace, 'set', { replicas: 2 });
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace, name: 'budget' },
    spec: { minAvailable: 1, selector: set.spec.selector },
  };
  await Promise.all([place(set), place(budget)]);
  await expectStatus(set, { replicas: 4, availableReplicas: 4, observedGeneration: 1 });
  await expectStatus(budget, {
    currentHealthy: 4,
    desiredHealthy: 2,
    expectedPods: 4,
    disruptionsAllowed: 2,
    observedGeneration: 1,
    conditions: [{ reason: 'SufficientPods', observedGeneration: 1 }],
  });
});

test("an autoscaler's counts are summed", async () => {
  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 2);
  const scaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { namespace, name: 'scaler' },
    spec: { scaleTargetRef: byName(web), minReplicas: 2, maxReplicas: 2 },
  };
  await place(web);
  await expectStatus(web, { readyReplicas: 4 });
  await place(scaler);
  // A member's autoscaler looks only every 15 s.
  await eventually(
    () => statusOf(scaler),
    (status) => status.currentReplicas === 4,
    { timeoutMs: 90_000, intervalMs: 500 },
  );
  await eventually(() => conditionOf(scaler, 'AbleToScale'));
});

test.each([
  ['v1', 'Service', { type: 'LoadBalancer', ports: [{ port: 80 }] }],
  ['networking.k8s.io/v1', 'Ingress', { defaultBackend: { service: { name: 'web', port: { number: 80 } } } }],
])("the members' addresses of a %s %s are joined, each once", async (apiVersion, kind, spec) => {
  const exposed = { apiVersion, kind, metadata: { namespace: await newNamespace(), name: 'web' }, spec };
  const healths = async () =>
    (await find(fleet, bindingOf(exposed)))?.status?.aggregatedStatus?.map(({ health }) => health);
  await place(exposed);
  await report(member2, exposed, {
    loadBalancer: { ingress: [{ hostname: 'b.test' }, { hostname: 'shared.test' }] },
  });
  await expectSoon(healths, ['Unhealthy', 'Healthy']);
  await report(member1, exposed, {
    loadBalancer: { ingress: [{ hostname: 'shared.test' }, { hostname: 'a.test' }] },
  });
  await expectStatus(exposed, {
    loadBalancer: { ingress: ['a.test', 'b.test', 'shared.test'].map((hostname) => ({ hostname })) },
  });
  await remove(fleet, exposed);
});

test("a CronJob has the latest of its members' times", async () => {
  const namespace = await newNamespace();
  const spec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: job().spec } };
  const cron = { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { namespace, name: 'yearly' }, spec };
  await place(cron);
  await report(member1, cron, {
    lastScheduleTime: '2021-01-01T00:00:00Z',
    lastSuccessfulTime: '2020-01-01T00:00:00Z',
  });
  await report(member2, cron, {
    lastScheduleTime: '2020-01-01T00:00:00Z',
    lastSuccessfulTime: '2020-01-01T00:00:09Z',
  });
  await expectStatus(cron, {
    lastScheduleTime: '2021-01-01T00:00:00Z',
    lastSuccessfulTime: '2020-01-01T00:00:09Z',
  });
});

test('a Pod shows the member that is worst off', async () => {
  const namespace = await newNamespace();
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: 'solo' }, spec: podSpec() };
  const imageOverrider = [{ component: 'Tag', operator: 'replace', value: 'broken' }];
  await apply(
    overridePolicy(namespace, 'break', [byName(pod)], {
      targetCluster: { clusterNames: ['member2'] },
      overriders: { imageOverrider },
    }),
  );
  await place(pod, { ...TWO, dependentOverrides: ['break'] });
  await expectStatus(pod, {
    phase: 'Pending',
    conditions: [{ type: 'Ready', status: 'False', message: 'Not ready on member2' }],
    containerStatuses: [{ name: 'web', state: { waiting: { reason: 'ImagePullBackOff' } } }],
  });
});

test('a volume and its claim are Bound once they are on every member, and the binding is left alone', async () => {
  const namespace = await newNamespace();
  const data = claim(namespace, 'data');
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    hostPath: { path: '/data' },
    claimRef: data.metadata,
  };
  const volume = { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: namespace }, spec };
  await place(volume);
  await expectStatus(volume, { phase: 'Available' });
  await place(data);
  await expectStatus(data, { phase: 'Bound' });
  await expectStatus(volume, { phase: 'Bound' });

  const { claimRef } = (await find(member1, volume)).spec;
  await apply(
    { ...volume, metadata: { name: namespace, labels: { edited: 'yes' } } },
    { ...data, metadata: { ...data.metadata, labels: { edited: 'yes' } } },
  );
  await expectSoon(async () => (await find(member1, volume)).metadata.labels.edited, 'yes');
  await expectSoon(async () => (await find(member1, data)).metadata.labels.edited, 'yes');
  expect((await find(member1, volume)).spec.claimRef).toEqual(claimRef);
  expect((await find(member1, data)).spec.volumeName).toBe(namespace);
});

test('a custom kind is divided by its scale subresource, and is Ready only when every member says so of its generation', async () => {
  const namespace = await newNamespace();
  const definition = widgetDefinition(`${namespace}.test`);
  definition.spec.versions[0].subresources = {
    status: {},
    scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.running' },
  };
  const widget = {
    apiVersion: `${namespace}.test/v1`,
    kind: 'Widget',
    metadata: { namespace, name: 'one' },
    spec: { size: 3 },
  };
  await untilServed(fleet, await fleet.create(definition));
  await apply(policy(undefined, namespace, [byName(definition)]));
  await eventually(() => find(fleet, bindingOf(definition)));
  await place(widget, weighted({ member1: 2, member2: 1 }));
  const ready = (running, status, observedGeneration = 1) => ({
    running,
    observedGeneration,
    conditions: [{ type: 'Ready', status, reason: 'Checked', message: 'It hums' }],
  });

  await report(member1, widget, ready(2, 'True'));
  await expectStatus(widget, {
    running: 2,
    conditions: [{ status: 'False', message: 'Not ready on member2' }],
  });
  await report(member2, widget, ready(0, 'False'));
  await expectStatus(widget, { conditions: [{ status: 'False', message: 'Not ready on member2: It hums' }] });
  await report(member2, widget, ready(1, 'True'));
  await kubectl(['-n', namespace, 'wait', '--for=condition=Ready', `widgets.${namespace}.test/one`]);
  await expectStatus(widget, { running: 3, observedGeneration: 1 });

  await kubectl(['-n', namespace, 'scale', `widgets.${namespace}.test/one`, '--replicas=6']);
  await expectSoon(
    () => Promise.all([member1, member2].map(async (member) => (await find(member, widget)).spec.size)),
    [4, 2],
  );
  await report(member1, widget, ready(4, 'True', 2));
  await expectStatus(widget, { running: 5, observedGeneration: 1, conditions: [{ status: 'False' }] });
  await report(member2, widget, ready(2, 'True', 2));
  await expectStatus(widget, { running: 6, observedGeneration: 2, conditions: [{ status: 'True' }] });
});

test("a plain ConfigMap has upstream's binding name, and its Work names its resource", async () => {
  const plain = configMap(await newNamespace(), 'x');
  await apply(plain, policy(plain.metadata.namespace, 'all', [byKind(plain)], on('member1')));
  await eventually(() => fleet.find(bindingOf(plain), { ...plain.metadata, name: 'x-configmap' }));
  await expectSoon(
    async () => (await worksOf(plain))[0]?.status?.manifestStatuses[0].identifier.resource,
    'configmaps',
  );
});
