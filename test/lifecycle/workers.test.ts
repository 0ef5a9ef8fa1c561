import { expect, onTestFinished, test } from 'vitest';
import { conditionOf, isTrue } from '../../src/api/lifecycle/contract.ts';
import { MachineDeployment } from '../../src/api/lifecycle/machine-deployment.ts';
import { MachineHealthCheck } from '../../src/api/lifecycle/machine-health-check.ts';
import { MachineSet } from '../../src/api/lifecycle/machine-set.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { kindOf, Node, Pod, ServiceAccount, typeMeta } from '../../src/kube/index.ts';
import { startCore } from '../../src/lifecycle/core/index.ts';
import { consistently, eventually } from '../../src/testing/index.ts';
import { admin } from '../support/lifecycle.ts';
import { runningCluster, setNodeReady } from '../support/stand-in-cloud.ts';
import { NewProvider } from '../support/stand-in-provider.ts';

const Budget = kindOf('policy/v1', 'PodDisruptionBudget');
const VolumeAttachment = kindOf('storage.k8s.io/v1', 'VolumeAttachment');
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const inTemplate = (spec) => ({ spec: { template: { spec } } });
const expectStill = (read, expected) =>
  consistently(read, (value) => expect(value).toEqual(expected), { timeoutMs: 500 });

test('a rolling update keeps its limits across a restart, and leaves nothing of the old Machines', async () => {
  const { core, run, workers, untilWorkers, patch, list, nodeOf } = await runningCluster();
  await workers(3);
  const old = namesOf(await untilWorkers(3));
  const seen = [];
  const watcher = run(() => {});
  const cache = watcher.lifecycle.informer(Machine);
  await cache.ready();
  cache.subscribe(watcher.scope, () =>
    seen.push([
      cache.list().length,
      cache.list().filter((it) => isTrue(it, 'Available') && !it.metadata.deletionTimestamp).length,
    ]),
  );

  await patch(MachineDeployment, 'workers', inTemplate({ failureDomain: 'b' }));
  await eventually(() => cache.list().length === 4);
  await core.scope.stop();
  run(startCore);
  const now = namesOf(await untilWorkers(3));

  expect([
    Math.max(...seen.map(([all]) => all)),
    Math.min(...seen.map(([, available]) => available)),
  ]).toEqual([4, 3]);
  expect(now.filter((name) => old.includes(name))).toEqual([]);
  expect([namesOf(await list(NewProvider.Machine)), namesOf(await list(NewProvider.Config))]).toEqual([
    now,
    now,
  ]);
  expect(await Promise.all(old.map((name) => admin.find(Node, { name: nodeOf(name) })))).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  await eventually(
    () => list(MachineSet),
    (sets) => sets.length === 1,
  );
});

test('labels and timeouts change in place, reach the Node, and go again', async () => {
  const { workers, untilWorkers, patch, names, nodeOf, find } = await runningCluster();
  await workers(1, { machineNaming: { template: '{{ .cluster.name }}-w-{{ .random }}' } });
  const [name] = namesOf(await untilWorkers(1));
  expect(name).toMatch(/^edge-w-\w{5}$/);
  const label = 'node-role.kubernetes.io/worker';
  const node = () => admin.get(Node, { name: nodeOf(name) });

  await patch(MachineDeployment, 'workers', {
    spec: {
      template: {
        metadata: { labels: { [label]: 'yes', team: 'a' } },
        spec: { version: '1.34.3', deletion: { nodeDrainTimeoutSeconds: 5 } },
      },
    },
  });
  await eventually(node, ({ metadata }) => expect(metadata.labels).toEqual({ [label]: 'yes' }));
  expect((await node()).spec.taints.map(({ key }) => key)).not.toContain(
    'node.cluster.x-k8s.io/uninitialized',
  );
  expect((await find(Machine, name)).spec.deletion).toEqual({ nodeDrainTimeoutSeconds: 5 });
  await patch(MachineDeployment, 'workers', { spec: { template: { metadata: null } } });
  await eventually(node, ({ metadata }) => metadata.labels === undefined);
  expect(await names()).toEqual([name]);
});

test('a missing template is named and costs no Machine, and nor does a new one that never comes up', async () => {
  const { workers, untilWorkers, patch, names, create, untilCondition } = await runningCluster();
  await workers(2);
  const old = namesOf(await untilWorkers(2));
  await patch(MachineDeployment, 'workers', inTemplate({ infrastructureRef: { name: 'large' } }));
  expect((await untilCondition(MachineDeployment, 'workers', 'Retrying')).message).toBe(
    'ModernMachineTemplate large does not exist',
  );
  await create(NewProvider.MachineTemplate, 'large', { template: { spec: { held: true } } });
  await eventually(names, (all) => all.length === 3);
  await expectStill(async () => (await names()).filter((name) => old.includes(name)), old);

  await patch(MachineDeployment, 'workers', inTemplate({ infrastructureRef: { name: 'small' } }));
  expect(namesOf(await untilWorkers(2))).toEqual(old);
});

test('OnDelete replaces only what is deleted, and the scale subresource takes a marked Machine first', async () => {
  const { workers, untilWorkers, patch, remove, machines, untilCondition, at } = await runningCluster();
  await workers(2, { rollout: { strategy: { type: 'OnDelete' } } });
  const [first, second] = namesOf(await untilWorkers(2));
  await patch(MachineDeployment, 'workers', inTemplate({ failureDomain: 'b' }));
  await untilCondition(MachineDeployment, 'workers', 'RollingOut');
  await expectStill(async () => namesOf(await machines()), [first, second]);
  for (const name of [first, second]) await remove(Machine, name);
  const [kept, marked] = await untilWorkers(2);
  expect([kept, marked].map(({ spec }) => spec.failureDomain)).toEqual(['b', 'b']);

  await patch(Machine, marked.metadata.name, {
    metadata: { annotations: { 'cluster.x-k8s.io/delete-machine': '' } },
  });
  await admin.patch(MachineDeployment, at('workers'), { spec: { replicas: 1 } }, { subresource: 'scale' });
  expect(namesOf(await untilWorkers(1))).toEqual([kept.metadata.name]);
});

test('rollout.after replaces the Machines once, and a paused deployment only scales', async () => {
  const { workers, untilWorkers, patch, names } = await runningCluster();
  await workers(1);
  const [old] = namesOf(await untilWorkers(1));
  await patch(MachineDeployment, 'workers', {
    spec: { paused: true, replicas: 2, rollout: { after: new Date().toISOString() } },
  });
  await eventually(names, (all) => all.length === 2 && all.includes(old));
  await patch(MachineDeployment, 'workers', { spec: { paused: false, replicas: 1 } });
  const now = namesOf(await untilWorkers(1));
  expect(now).not.toContain(old);
  await expectStill(names, now);
});

test('no Machine is made while the control plane is being upgraded', async () => {
  const { workers, untilWorkers, patchStatus, untilCondition, names } = await runningCluster();
  await patchStatus(NewProvider.ControlPlane, 'edge', { version: 'v1.33.4' });
  await workers(1);
  await eventually(
    () => untilCondition(MachineDeployment, 'workers', 'Available', 'False'),
    ({ message }) => message.includes('the control plane is being upgraded to v1.34.3'),
  );
  expect(await names()).toEqual([]);
  await patchStatus(NewProvider.ControlPlane, 'edge', { version: 'v1.34.3' });
  await untilWorkers(1);
});

async function attachVolume(name) {
  const spec = { attacher: 'disks', nodeName: name, source: { persistentVolumeName: 'data' } };
  await admin.create({ ...typeMeta(VolumeAttachment), metadata: { name }, spec });
  onTestFinished(() => admin.delete(VolumeAttachment, { name }));
  await admin.patch(VolumeAttachment, { name }, { status: { attached: true } }, { subresource: 'status' });
}

async function machineWithPods(pods, inMachine) {
  const space = await runningCluster();
  await space.workers(1, {}, inMachine);
  const [name] = namesOf(await space.untilWorkers(1));
  await admin.create({ ...typeMeta(ServiceAccount), metadata: space.at('default') });
  for (const [pod, labels] of Object.entries(pods)) {
    await space.create(
      Pod,
      pod,
      { nodeName: space.nodeOf(name), containers: [{ name: 'app', image: 'app' }] },
      { labels },
    );
    await space.patchStatus(Pod, pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
  }
  await space.create(Budget, 'web', { minAvailable: 1, selector: { matchLabels: { app: 'web' } } });
  const allow = (disruptionsAllowed) =>
    space.patchStatus(Budget, 'web', {
      observedGeneration: 1,
      disruptionsAllowed,
      currentHealthy: 1 + disruptionsAllowed,
      desiredHealthy: 1,
      expectedPods: 2,
    });
  await allow(0);
  const untilStep = (reason, text) =>
    eventually(
      async () => conditionOf(await space.find(Machine, name), 'Deleting'),
      (found) => found?.reason === reason && found.message.includes(text),
    );
  return { ...space, name, allow, untilStep };
}

test('a deletion waits for its hooks, a disruption budget and volumes, in that order, before the machine goes', async () => {
  const space = await machineWithPods({ web: { app: 'web' }, agent: { 'cluster.x-k8s.io/drain': 'skip' } });
  const { name, find, patch, untilStep } = space;
  const [preDrain, preTerminate] = ['pre-drain', 'pre-terminate'].map(
    (hook) => `${hook}.delete.hook.machine.cluster.x-k8s.io/backup`,
  );
  const node = { name: space.nodeOf(name) };
  await attachVolume(node.name);
  await patch(Machine, name, { metadata: { annotations: { [preDrain]: '', [preTerminate]: '' } } });

  await space.remove(Machine, name);
  await untilStep('WaitingForPreDrainHook', preDrain);
  expect((await admin.get(Node, node)).spec.unschedulable).toBeUndefined();
  await patch(Machine, name, { metadata: { annotations: { [preDrain]: null } } });
  await untilStep('DrainingNode', 'web cannot be evicted: The disruption budget web needs');
  expect((await admin.get(Node, node)).spec.unschedulable).toBe(true);
  await space.allow(1);
  await untilStep('DrainingNode', 'web is terminating');
  await admin.delete(Pod, space.at('web'), { gracePeriodSeconds: 0 });
  await untilStep('WaitingForVolumeDetach', 'data');
  await admin.delete(VolumeAttachment, node);
  await untilStep('WaitingForPreTerminateHook', preTerminate);
  expect([
    (await find(Pod, 'agent')).metadata.deletionTimestamp,
    (await find(NewProvider.Machine, name)).metadata.deletionTimestamp,
  ]).toEqual([undefined, undefined]);

  await patch(Machine, name, { metadata: { annotations: { [preTerminate]: null } } });
  await space.untilGone(Machine, name);
  expect([await find(NewProvider.Machine, name), await admin.find(Node, node)]).toEqual([
    undefined,
    undefined,
  ]);
});

test('neither pods nor volumes hold up a machine that is dead', async () => {
  const { name, nodeOf, remove, untilCondition, untilGone } = await machineWithPods({ batch: {} });
  await attachVolume(nodeOf(name));
  await setNodeReady(nodeOf(name), 'Unknown');
  await untilCondition(Machine, name, 'NodeReady', 'Unknown');
  await remove(Machine, name);
  expect(await untilGone(Machine, name)).toBeUndefined();
});

test('a timeout that is set later ends a drain that is stuck', async () => {
  const { name, remove, patch, untilStep, untilGone } = await machineWithPods({ web: { app: 'web' } });
  await remove(Machine, name);
  await untilStep('DrainingNode', 'cannot be evicted');
  await patch(MachineDeployment, 'workers', inTemplate({ deletion: { nodeDrainTimeoutSeconds: 1 } }));
  expect(await untilGone(Machine, name)).toBeUndefined();
});

const checkOf = (remediation) => ({
  clusterName: 'edge',
  selector: {},
  checks: { unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 0 }] },
  remediation,
});

test('a Machine whose Node is silent is replaced, but not while too many are', async () => {
  const { workers, untilWorkers, create, nodeOf, untilCondition, untilGone, names } = await runningCluster();
  await workers(3);
  const all = namesOf(await untilWorkers(3));
  for (const name of all.slice(0, 2)) await setNodeReady(nodeOf(name), 'Unknown');
  for (const name of all.slice(0, 2)) await untilCondition(Machine, name, 'NodeReady', 'Unknown');
  await create(MachineHealthCheck, 'check', checkOf({ triggerIf: { unhealthyLessThanOrEqualTo: '40%' } }));
  expect(
    (await untilCondition(MachineHealthCheck, 'check', 'RemediationAllowed', 'False')).message,
  ).toContain('2 of 3');
  await expectStill(names, all);

  await setNodeReady(nodeOf(all[1]), 'True');
  await untilGone(Machine, all[0]);
  expect(namesOf(await untilWorkers(3))).toEqual(expect.arrayContaining(all.slice(1)));
});

test('a cluster that does not answer costs no Machine', async () => {
  const { workers, untilWorkers, create, giveKubeconfig, untilCondition, names, core, at } =
    await runningCluster();
  await workers(1);
  const all = namesOf(await untilWorkers(1));
  await create(MachineHealthCheck, 'check', checkOf());
  await untilCondition(Machine, all[0], 'HealthCheckSucceeded');
  await giveKubeconfig('edge', { server: 'https://127.0.0.1:1' });
  await eventually(() => core.lifecycle.workloads.find(at('edge')).silentSince);
  await expectStill(names, all);
  await untilCondition(Machine, all[0], 'Available');
});

test('with a remediation template, the Machine stays, and its request goes when it recovers', async () => {
  const { workers, untilWorkers, create, nodeOf, find, untilGone, names } = await runningCluster();
  await workers(1, {}, { bootstrap: { dataSecretName: '' } });
  const [name] = namesOf(await untilWorkers(1));
  await create(
    MachineHealthCheck,
    'check',
    checkOf({ templateRef: { ...typeMeta(NewProvider.ConfigTemplate), name: 'join' } }),
  );
  await setNodeReady(nodeOf(name), 'Unknown');
  await eventually(() => find(NewProvider.Config, name));
  await setNodeReady(nodeOf(name), 'True');
  await untilGone(NewProvider.Config, name);
  expect(await names()).toEqual([name]);
});

test('a remediation template of the wrong kind does not cost a Machine its own bootstrap config', async () => {
  const { workers, untilWorkers, create, nodeOf, find, untilCondition } = await runningCluster();
  await workers(1);
  const [name] = namesOf(await untilWorkers(1));
  const { uid } = (await find(NewProvider.Config, name)).metadata;
  await create(
    MachineHealthCheck,
    'check',
    checkOf({ templateRef: { ...typeMeta(NewProvider.ConfigTemplate), name: 'join' } }),
  );
  await setNodeReady(nodeOf(name), 'Unknown');
  await untilCondition(Machine, name, 'HealthCheckSucceeded', 'False');
  await setNodeReady(nodeOf(name), 'True');
  await untilCondition(Machine, name, 'HealthCheckSucceeded');

  const { metadata } = await find(NewProvider.Config, name);
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
});
