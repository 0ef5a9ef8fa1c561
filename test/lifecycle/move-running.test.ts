import { expect, test } from 'vitest';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { isPaused, isTrue } from '../../src/api/lifecycle/contract.ts';
import { MachineDeployment } from '../../src/api/lifecycle/machine-deployment.ts';
import { MachineHealthCheck } from '../../src/api/lifecycle/machine-health-check.ts';
import { MachineSet } from '../../src/api/lifecycle/machine-set.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { Node, Secret, typeMeta } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { Lifecycle } from '../../src/lifecycle/context.ts';
import { startCore } from '../../src/lifecycle/core/index.ts';
import { startController } from '../../src/runtime/controller.ts';
import { eventually } from '../../src/testing/index.ts';
import { admin, config } from '../support/lifecycle.ts';
import { openScope } from '../support/runtime-scopes.ts';
import { NewProvider } from '../support/stand-in-provider.ts';
import { steeredClients, twoHubs } from '../support/two-hubs.ts';

const { newNamespace } = twoHubs();
const CLUSTER_LABEL = { 'cluster.x-k8s.io/cluster-name': 'edge' };
const KINDS = [
  Cluster,
  MachineDeployment,
  MachineSet,
  Machine,
  MachineHealthCheck,
  NewProvider.Machine,
  Secret,
];

/** The core, and a provider whose hosts are Nodes of the shared API server. It notes each that it makes or deletes. */
function startHub(side, namespace, deeds) {
  const lifecycle = new Lifecycle(openScope({ name: 'fleetkeel' }).scope, side.config, namespace);
  startCore(lifecycle);
  const hosts = lifecycle.informer(NewProvider.Machine);
  const controller = startController(lifecycle.scope, {
    name: 'host',
    cluster: lifecycle.management,
    for: hosts,
    finalizer: 'example.com/host',
    async reconcile(host, { status, requeueAfter }) {
      const name = `${namespace}-${host.metadata.name}`;
      // From its cache, and with no care for a Cluster that is missing there.
      if (isPaused(host, lifecycle.clusters.get(side.at('edge')))) return requeueAfter(60_000);
      if (host.metadata.deletionTimestamp) return void deeds.add(`${side.config.name} deleted ${name}`);
      if (status.value.initialization) return;
      deeds.add(`${side.config.name} made ${name}`);
      const spec = { providerID: `stand-in://${name}` };
      const node = await admin.apply({ ...typeMeta(Node), metadata: { name }, spec });
      const conditions = [{ type: 'Ready', status: 'True' }];
      await admin.patch(Node, node.metadata, { status: { conditions } }, { subresource: 'status' });
      await lifecycle.client.patch(host, host.metadata, { spec });
      status.assign(NewProvider.provisioned);
    },
  });
  controller.watches(lifecycle.clusters, () => hosts.list().map(({ metadata }) => metadata));
}

async function createCluster(side) {
  const controlPlaneEndpoint = { host: '127.0.0.1', port: 6443 };
  await side.create(NewProvider.Cluster, 'edge', {
    spec: { controlPlaneEndpoint },
    status: NewProvider.provisioned,
  });
  await side.create(NewProvider.ControlPlane, 'edge', { spec: {}, status: NewProvider.initialized });
  await side.create(NewProvider.MachineTemplate, 'workers', { spec: { template: { spec: {} } } });
  const data = { value: btoa(formatKubeconfig({ edge: config })) };
  await side.create(Secret, 'edge-kubeconfig', { data }, { labels: CLUSTER_LABEL });
  await side.create(Cluster, 'edge', {
    spec: {
      infrastructureRef: NewProvider.Cluster.reference('edge'),
      controlPlaneRef: NewProvider.ControlPlane.reference('edge'),
    },
  });
  const selector = { matchLabels: CLUSTER_LABEL };
  const infrastructureRef = NewProvider.MachineTemplate.reference('workers');
  const template = {
    metadata: { labels: CLUSTER_LABEL },
    spec: { clusterName: 'edge', bootstrap: { dataSecretName: '' }, infrastructureRef },
  };
  await side.create(MachineDeployment, 'workers', {
    spec: { clusterName: 'edge', replicas: 3, selector, template },
  });
  await side.create(MachineHealthCheck, 'workers', { spec: { clusterName: 'edge', selector } });
}

/** Waits until this hub's own controllers have seen all of the cluster running. */
function untilManaged(side, replicas) {
  return eventually(
    async () =>
      (
        await Promise.all(
          [Cluster, MachineDeployment, MachineSet, Machine, MachineHealthCheck].map(side.list),
        )
      ).flat(),
    (objects) => {
      expect(objects.filter((object) => isTrue(object, 'Paused'))).toEqual([]);
      expect(objects.find(({ kind }) => kind === 'Cluster').status.workers.availableReplicas).toBe(replicas);
      expect(objects.find(({ kind }) => kind === 'MachineHealthCheck').status.currentHealthy).toBe(replicas);
    },
    { timeoutMs: 90_000 },
  );
}

test('a running cluster is rolled back, moved, scaled and moved back, and no Machine is made or deleted for it', async () => {
  const { namespace, source, target, move } = await newNamespace();
  const deeds = new Set();
  for (const side of [source, target]) startHub(side, namespace, deeds);
  await createCluster(source);
  await untilManaged(source, 3);
  const names = async (side) => Object.keys(await side.contents(KINDS)).toSorted();
  const before = await names(source);
  const built = [...deeds];
  expect(built).toHaveLength(3);

  const refusing = steeredClients([source, target], (write, what) =>
    what === 'commit' ? Promise.reject(new Error('Refused')) : write(),
  );
  await expect(move({}, refusing)).rejects.toThrow('Nothing has moved');
  await untilManaged(source, 3);
  expect([await names(source), await names(target)]).toEqual([before, []]);

  expect((await move()).leftBehind).toEqual([]);
  await untilManaged(target, 3);
  expect([await names(source), await names(target)]).toEqual([[], before]);

  await target.patch(MachineDeployment, 'workers', { spec: { replicas: 4 } });
  await untilManaged(target, 4);
  const grown = await names(target);
  expect(grown).toEqual(expect.arrayContaining(before));
  expect(grown).toHaveLength(before.length + 2);

  await move({}, [target.client, source.client]);
  await untilManaged(source, 4);
  expect([await names(source), await names(target)]).toEqual([grown, []]);
  expect([...deeds]).toEqual([...built, expect.stringMatching(/^target made /)]);
});
