import { onTestFinished } from 'vitest';
import { MachineDeployment } from '../../src/api/lifecycle/machine-deployment.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { Node, typeMeta } from '../../src/kube/index.ts';
import { startCore } from '../../src/lifecycle/core/index.ts';
import { startController } from '../../src/runtime/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { admin, newLifecycleNamespace } from './lifecycle.ts';
import { NewProvider } from './stand-in-provider.ts';

export function setNodeReady(name, status) {
  const conditions = [{ type: 'Ready', status, lastTransitionTime: new Date().toISOString() }];
  return admin.patch(Node, { name }, { status: { conditions } }, { subresource: 'status' });
}

export async function createNode(name, providerID, spec = {}) {
  onTestFinished(() => admin.delete(Node, { name }));
  await admin.apply({ ...typeMeta(Node), metadata: { name }, spec: { providerID, ...spec } });
  return setNodeReady(name, 'True');
}

/** The core at work on the ready cluster `edge`, beside a provider that gives each machine a Node unless it is `held`. */
export async function runningCluster(provider = NewProvider) {
  const space = await newLifecycleNamespace();
  const { namespace, create, patchStatus } = space;
  await create(provider.Cluster, 'edge', { controlPlaneEndpoint: { host: '127.0.0.1', port: 6443 } });
  await patchStatus(provider.Cluster, 'edge', provider.provisioned);
  await create(provider.ControlPlane, 'edge', { version: 'v1.34.3' });
  await patchStatus(provider.ControlPlane, 'edge', { ...provider.initialized, version: 'v1.34.3' });
  await create(provider.MachineTemplate, 'small', { template: { spec: { size: 'small' } } });
  await create(provider.ConfigTemplate, 'join', { template: { spec: {} } });
  await space.giveKubeconfig('edge');
  await space.cluster('edge', {
    infrastructureRef: provider.Cluster.reference('edge'),
    controlPlaneRef: provider.ControlPlane.reference('edge'),
  });

  const nodeOf = (machine) => `${namespace}-${machine}`;
  const nodes = new Set();
  onTestFinished(() => Promise.all([...nodes].map((name) => admin.delete(Node, { name }))));
  function startProvider(lifecycle) {
    const serve = (kind, reconcile) =>
      startController(lifecycle.scope, {
        name: kind.kind,
        cluster: lifecycle.management,
        for: lifecycle.informer(kind),
        reconcile,
      });
    serve(provider.Config, async ({ metadata }, { status }) =>
      status.assign({ ...provider.dataSecretCreated, dataSecretName: metadata.name }),
    );
    serve(provider.Machine, async ({ metadata, spec }, { status }) => {
      if (spec.held || metadata.deletionTimestamp) return;
      if (spec.providerID) return status.assign(provider.provisioned);
      const [name, providerID] = [nodeOf(metadata.name), `stand-in://${nodeOf(metadata.name)}`];
      const taints = [{ key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' }];
      nodes.add(name);
      await admin.apply(
        { ...typeMeta(Node), metadata: { name }, spec: { providerID, taints } },
        { force: true },
      );
      await setNodeReady(name, 'True');
      await lifecycle.client.patch(provider.Machine, metadata, { spec: { providerID } });
    });
  }
  space.run(startProvider);

  const machineSpec = {
    clusterName: 'edge',
    version: 'v1.34.3',
    bootstrap: { configRef: provider.ConfigTemplate.reference('join') },
    infrastructureRef: provider.MachineTemplate.reference('small'),
  };
  const machines = () => space.list(Machine);
  return {
    ...space,
    core: space.run(startCore),
    nodeOf,
    machines,
    machineSpec,
    names: async () => (await machines()).map(({ metadata }) => metadata.name),
    workers: (replicas, spec = {}, inMachine = {}) =>
      create(MachineDeployment, 'workers', {
        clusterName: 'edge',
        replicas,
        selector: {},
        template: { spec: { ...machineSpec, ...inMachine } },
        ...spec,
      }),
    /** Waits until the deployment has just this many Machines, all current and available, and gives them. */
    untilWorkers: async (count) => {
      await eventually(
        () => space.find(MachineDeployment, 'workers'),
        ({ metadata, status = {} }) =>
          status.observedGeneration === metadata.generation &&
          [status.replicas, status.availableReplicas, status.upToDateReplicas].every(
            (each) => each === count,
          ),
        { timeoutMs: 60_000 },
      );
      return machines();
    },
  };
}
