import { expect, onTestFinished } from 'vitest';
import {
  AZURE_KINDS,
  AzureASOManagedCluster,
  AzureASOManagedControlPlane,
  AzureASOManagedMachinePool,
} from '../../src/api/azure/kinds.ts';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { conditionOf, referenceTo } from '../../src/api/lifecycle/contract.ts';
import { MachinePool } from '../../src/api/lifecycle/machine-pool.ts';
import { startAzure } from '../../src/lifecycle/azure/index.ts';
import { ownerReference } from '../../src/lifecycle/ownership.ts';
import { eventually } from '../../src/testing/index.ts';
import { admin, config, installDefinitions, newLifecycleNamespace } from './lifecycle.ts';
import { openScope } from './runtime-scopes.ts';
import {
  AgentPool,
  ManagedCluster,
  minimalDefinition,
  ResourceGroup,
  StandInAzure,
  startStandInOperator,
} from './stand-in-aso.ts';

// The provider's controllers without the core's: the objects come with the owners and labels that it would give them.

export const BLOCK_MOVE = 'clusterctl.cluster.x-k8s.io/block-move';
export const OWNED_KINDS = 'sigs.k8s.io/cluster-api-provider-azure-owned-aso-kinds';
export const OLDER_VERSION = 'containerservice.azure.com/v1api20231001';

// Nothing listens there. It keeps any test from asking the real Microsoft Entra.
const NO_AUTHORITY = {
  AZURE_AUTHORITY_HOST: 'http://127.0.0.1:1',
  AZURE_FEDERATED_TOKEN_FILE: '/nonexistent',
};

export const inline = (kind, name, spec = {}, annotations) => ({
  ...kind,
  metadata: { name, annotations },
  spec,
});
export const managedCluster = (spec, annotations) =>
  inline(ManagedCluster, 'aks', { owner: { name: 'group' }, ...spec }, annotations);
export const agentPool = (spec) =>
  inline(AgentPool, 'aks-pool', { owner: { name: 'aks' }, azureName: 'pool', mode: 'System', ...spec });

const refer = (kind, name) => referenceTo({ ...kind, metadata: { name } });

let installed;

/** A namespace with a Cluster `aks`, whose parts have that name too. */
export async function newAzureNamespace(clusterSpec = {}) {
  const [space] = await Promise.all([
    newLifecycleNamespace([Cluster, MachinePool, ...AZURE_KINDS]),
    (installed ??= installDefinitions([
      minimalDefinition(ResourceGroup),
      minimalDefinition(ManagedCluster, OLDER_VERSION.split('/')[1]),
      minimalDefinition(AgentPool),
    ])),
  ]);
  const cluster = await space.cluster('aks', {
    infrastructureRef: refer(AzureASOManagedCluster, 'aks'),
    controlPlaneRef: refer(AzureASOManagedControlPlane, 'aks'),
    ...clusterSpec,
  });
  const part = (kind, spec, metadata) =>
    space.create(kind, 'aks', spec, { ownerReferences: [ownerReference(cluster)], ...metadata });
  const until = (kind, name, expected) =>
    eventually(
      () => space.find(kind, name),
      (found) => expect(found).toMatchObject(expected),
    );

  async function addPool(resource = agentPool(), { name = 'aks', replicas = 2, annotations } = {}) {
    const infrastructureRef = refer(AzureASOManagedMachinePool, name);
    const spec = {
      clusterName: 'aks',
      version: 'v1.34.1',
      bootstrap: { dataSecretName: '' },
      infrastructureRef,
    };
    const owner = await space.create(
      MachinePool,
      name,
      { clusterName: 'aks', replicas, template: { spec } },
      { annotations },
    );
    const metadata = {
      ownerReferences: [ownerReference(owner, true)],
      labels: { 'cluster.x-k8s.io/cluster-name': 'aks' },
    };
    await space.create(AzureASOManagedMachinePool, name, { resources: [resource] }, metadata);
  }

  /** The shared API server plays the AKS cluster too. */
  function startOperator() {
    const azure = new StandInAzure(() => ({ config, client: admin, stop() {} }));
    onTestFinished(() => azure.stop());
    startStandInOperator(openScope().scope, config, azure, space.namespace);
    return azure;
  }
  const start = (env, options) =>
    space.run((lifecycle) => startAzure(lifecycle, { ...NO_AUTHORITY, ...env }), options);

  return {
    ...space,
    part,
    addPool,
    until,
    start,
    startOperator,
    /** The paths of its cluster and its pool in Azure. */
    paths: { cluster: `/${space.namespace}/aks`, pool: `/${space.namespace}/aks/pool` },
    async addAks({ controlPlane = managedCluster(), pool = agentPool(), ...poolOptions } = {}) {
      await part(AzureASOManagedCluster, {
        resources: [inline(ResourceGroup, 'group', { azureName: space.namespace })],
      });
      await part(AzureASOManagedControlPlane, { version: 'v1.34.1', resources: [controlPlane] });
      await addPool(pool, poolOptions);
    },
    /** Waits until the kind's `aks` is not ready, and says why in these words. */
    untilProblem: (kind, words) =>
      eventually(
        async () => conditionOf(await space.find(kind, 'aks'), 'Ready'),
        (ready) => expect(ready).toMatchObject({ status: 'False', message: expect.stringContaining(words) }),
      ),
    /** Says of an object, once it is there, what ASO would. */
    report: async (kind, name, status = 'True', more = {}) => {
      const { metadata } = await eventually(() => space.find(kind, name));
      const ready = { type: 'Ready', status, observedGeneration: metadata.generation, ...more };
      await space.patchStatus(kind, name, { conditions: [ready] });
    },
  };
}
