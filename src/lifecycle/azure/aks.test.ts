import { describe, expect, test } from 'vitest';
import { agentPool, managedCluster, newAzureNamespace } from '../../../test/support/azure.ts';
import { AgentPool, ManagedCluster } from '../../../test/support/stand-in-aso.ts';
import {
  AZURE_KINDS,
  AzureASOManagedControlPlane as ControlPlane,
  AzureASOManagedMachinePool as Pool,
} from '../../api/azure/kinds.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { conditionOf } from '../../api/lifecycle/contract.ts';
import { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { Secret } from '../../kube/index.ts';
import { consistently, eventually } from '../../testing/index.ts';

const MANAGED_BY = 'cluster.x-k8s.io/replicas-managed-by';

async function setUp(options) {
  const space = await newAzureNamespace();
  const running = space.start();
  const azure = space.startOperator();
  await space.addAks(options);
  for (const kind of AZURE_KINDS) await space.until(kind, 'aks', { status: { ready: true } });
  const untilSpec = (kind, name, check) => eventually(async () => (await space.find(kind, name)).spec, check);
  const untilNodes = (count) =>
    space.until(Pool, 'aks', {
      spec: {
        providerIDList: Array.from({ length: count }, (_, index) =>
          expect.stringMatching(`^azure:///.*/${index}$`),
        ),
      },
      status: { ready: true, replicas: count },
    });
  return { ...space, ...running, azure, untilSpec, untilNodes };
}

describe('an AKS cluster', () => {
  test('is created with its pools, reports what the contracts ask for, and is then left alone', async () => {
    const { azure, paths, namespace, find, until, untilSpec, untilNodes, scope, start } = await setUp();

    expect(azure.history).toEqual([
      `create /${namespace}`,
      `create ${paths.cluster}`,
      `create ${paths.pool}`,
    ]);
    await untilNodes(2);
    await untilSpec(ManagedCluster, 'aks', (spec) => !('agentPoolProfiles' in spec));
    const { generation } = (await find(ManagedCluster, 'aks')).metadata;
    await until(ManagedCluster, 'aks', { status: { conditions: [{ observedGeneration: generation }] } });
    await until(ControlPlane, 'aks', {
      metadata: { finalizers: ['azureasomanagedcontrolplane.infrastructure.cluster.x-k8s.io'] },
      status: {
        ready: true,
        initialized: true,
        version: 'v1.34.1',
        controlPlaneEndpoint: { host: 'aks.hcp.invalid', port: 443 },
      },
    });
    expect((await find(Secret, 'aks-kubeconfig')).metadata).toMatchObject({
      labels: { 'cluster.x-k8s.io/cluster-name': 'aks' },
      ownerReferences: [
        { kind: 'ManagedCluster' },
        { kind: 'AzureASOManagedControlPlane', controller: true },
      ],
    });

    // The first may have been stopped between two statuses, which the second mends.
    await scope.stop();
    const second = start();
    await until(ControlPlane, 'aks', { status: { ready: true } });
    await second.scope.stop();
    const restarted = start();
    const written = [];
    restarted.lifecycle.client.onWrite(({ kind }) => written.push(kind));
    await eventually(
      () => restarted.lifecycle.workloads.find({ namespace, name: 'aks' })?.nodes !== undefined,
    );
    await consistently(
      () => written,
      (kinds) => expect(kinds).toEqual([]),
      { timeoutMs: 300 },
    );
  });

  test('waits for its first pool, and names one that is wrong', async () => {
    const { start, part, addPool, untilProblem, list, patch, until } = await newAzureNamespace();
    start();
    await part(ControlPlane, { resources: [managedCluster()] });
    await untilProblem(ControlPlane, 'AKS creates no cluster without a pool');
    await addPool(agentPool({ count: 7 }));
    await untilProblem(
      ControlPlane,
      'AzureASOManagedMachinePool aks: ManagedClustersAgentPool aks-pool sets spec.count to 7',
    );
    expect(await list(ManagedCluster)).toEqual([]);

    await patch(MachinePool, 'aks', { spec: { replicas: 7 } });

    await until(ManagedCluster, 'aks', { spec: { agentPoolProfiles: [{ name: 'pool', count: 7 }] } });
  });

  test('is upgraded and scaled, and stays available while ASO is at work', async () => {
    const { patch, find, report, until, untilNodes, untilProblem } = await setUp();
    await patch(ControlPlane, 'aks', { spec: { version: 'v1.35.0' } });
    await until(ControlPlane, 'aks', { status: { ready: true, version: 'v1.35.0' } });
    await patch(MachinePool, 'aks', { spec: { replicas: 3, template: { spec: { version: 'v1.35.0' } } } });
    await until(AgentPool, 'aks-pool', { spec: { count: 3, orchestratorVersion: '1.35.0' } });
    await untilNodes(3);

    await report(ManagedCluster, 'aks', 'False', { reason: 'Reconciling' });

    await untilProblem(ControlPlane, 'ManagedCluster aks: Reconciling');
    const controlPlane = await find(ControlPlane, 'aks');
    expect(controlPlane.status).toMatchObject({ ready: false, initialized: true });
    expect(conditionOf(controlPlane, 'Available').status).toBe('True');
  });

  test('is not deleted when its ManagedCluster is taken out of the spec', async () => {
    const { patch, find, untilProblem } = await setUp();
    await patch(ControlPlane, 'aks', { spec: { resources: [] } });

    await untilProblem(ControlPlane, 'spec.resources has no ManagedCluster.containerservice.azure.com');
    expect((await find(ManagedCluster, 'aks')).metadata.deletionTimestamp).toBeUndefined();
  });

  test('deletes a pool by itself, unless that goes with the cluster', async () => {
    const { azure, paths, addPool, patch, remove, until, untilGone } = await setUp();
    await addPool(
      { ...agentPool({ azureName: 'spare' }), metadata: { name: 'spare' } },
      { name: 'spare', replicas: 1 },
    );
    await until(Pool, 'spare', { status: { ready: true, replicas: 1 } });
    const deletions = () => azure.history.filter((line) => line.startsWith('delete'));

    await remove(Pool, 'spare');
    await untilGone(Pool, 'spare');
    await patch(Cluster, 'aks', { metadata: { finalizers: ['example.com/core'] } });
    await remove(Cluster, 'aks');
    await remove(Pool, 'aks');
    await untilGone(Pool, 'aks');
    expect(deletions()).toEqual([`delete ${paths.cluster}/spare`]);

    await remove(ControlPlane, 'aks');
    await untilGone(ControlPlane, 'aks');
    expect(deletions().slice(1)).toEqual([`delete ${paths.pool}`, `delete ${paths.cluster}`]);
  });
});

describe('a pool that is scaled', () => {
  test("by AKS has as many replicas as provider IDs, while ASO's count lags", async () => {
    const { azure, paths, find, patch, until, untilSpec, untilNodes } = await setUp({
      pool: agentPool({ enableAutoScaling: true, minCount: 1, maxCount: 9 }),
    });
    await untilSpec(AgentPool, 'aks-pool', (spec) => !('count' in spec));
    const { generation } = (await find(AgentPool, 'aks-pool')).metadata;
    await until(AgentPool, 'aks-pool', { status: { conditions: [{ observedGeneration: generation }] } });

    await azure.scale(paths.pool, 4);

    await untilNodes(4);
    await until(MachinePool, 'aks', {
      metadata: { annotations: { [MANAGED_BY]: 'aks' } },
      spec: { replicas: 4 },
    });
    expect((await find(AgentPool, 'aks-pool')).status.count).toBe(2);

    await patch(Pool, 'aks', { spec: { resources: [agentPool()] } });

    await until(AgentPool, 'aks-pool', { spec: { count: 4 } });
    expect((await find(MachinePool, 'aks')).metadata.annotations).toBeUndefined();
  });

  test('by any other autoscaler is given a count only to start from', async () => {
    const { azure, paths, find, until, untilSpec } = await setUp({
      annotations: { [MANAGED_BY]: 'another' },
    });
    await untilSpec(AgentPool, 'aks-pool', (spec) => !('count' in spec));

    await azure.scale(paths.pool, 1);

    await until(MachinePool, 'aks', {
      metadata: { annotations: { [MANAGED_BY]: 'another' } },
      spec: { replicas: 1 },
    });
    expect((await find(AgentPool, 'aks-pool')).spec).not.toHaveProperty('count');
  });
});
