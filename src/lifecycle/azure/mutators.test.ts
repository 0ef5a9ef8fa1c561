import { describe, expect, test } from 'vitest';
import { autoscalerOf, completeAgentPool, completeManagedCluster, needsProfiles } from './mutators.ts';

const ADMIN = { operatorSpec: { secrets: { adminCredentials: { name: 'edge-kubeconfig', key: 'value' } } } };
const OWN = { operatorSpec: { secrets: { userCredentials: { name: 'mine', key: 'config' } } } };
const NETWORK = {
  services: { cidrBlocks: ['10.0.0.0/16', 'fd00::/108'] },
  pods: { cidrBlocks: ['10.1.0.0/16'] },
};

const objectOf = (kind, name, spec, annotations) => ({ kind, metadata: { name, annotations }, spec });
const poolOf = (spec) => objectOf('ManagedClustersAgentPool', 'edge-pool', spec);

describe('a ManagedCluster', () => {
  const complete = (spec, { version, clusterNetwork, pools }) =>
    completeManagedCluster(
      objectOf('ManagedCluster', 'aks', spec),
      objectOf('Cluster', 'edge', { clusterNetwork }),
      version,
      pools,
    ).spec;

  test.each([
    ['a place for its kubeconfig', undefined, {}, ADMIN],
    ['no other place than the one it names', OWN, {}, OWN],
    [
      "a user's kubeconfig, apart, if it has no local accounts",
      { disableLocalAccounts: true },
      {},
      {
        disableLocalAccounts: true,
        operatorSpec: { secrets: { userCredentials: { name: 'edge-user-kubeconfig', key: 'value' } } },
      },
    ],
    ['the version', {}, { version: 'v1.34.1' }, { ...ADMIN, kubernetesVersion: '1.34.1' }],
    [
      'the version that it repeats',
      { kubernetesVersion: '1.34' },
      { version: 'v1.34' },
      { ...ADMIN, kubernetesVersion: '1.34' },
    ],
    [
      'its own version if there is no other',
      { kubernetesVersion: '1.33' },
      { version: '' },
      { ...ADMIN, kubernetesVersion: '1.33' },
    ],
    [
      'the first range of each kind',
      { networkProfile: { networkPlugin: 'azure' } },
      { clusterNetwork: NETWORK },
      {
        ...ADMIN,
        networkProfile: { networkPlugin: 'azure', serviceCidr: '10.0.0.0/16', podCidr: '10.1.0.0/16' },
      },
    ],
    [
      "its pools as profiles, under Azure's names",
      {},
      {
        pools: [
          poolOf({ azureName: 'a', owner: { name: 'aks' }, operatorSpec: {}, count: 2, newField: 1 }),
          poolOf({}),
        ],
      },
      { ...ADMIN, agentPoolProfiles: [{ name: 'a', count: 2, newField: 1 }, { name: 'edge-pool' }] },
    ],
  ])('gets %s', (_what, spec, inputs, expected) => {
    const before = structuredClone(spec);
    expect(complete(spec, inputs)).toEqual(expected);
    expect(spec).toEqual(before);
  });

  test.each([
    [
      { kubernetesVersion: '1.33.0' },
      'sets spec.kubernetesVersion to "1.33.0", but spec.version makes it "1.34.1"',
    ],
    [{ networkProfile: { serviceCidr: '10.9.0.0/16' } }, "Cluster edge's spec.clusterNetwork.services"],
    [{ networkProfile: { podCidr: '10.9.0.0/16' } }, "Cluster edge's spec.clusterNetwork.pods"],
    [{ agentPoolProfiles: [] }, 'sets spec.agentPoolProfiles'],
  ])('may not set %j', (spec, words) => {
    expect(() => complete(spec, { version: 'v1.34.1', clusterNetwork: NETWORK })).toThrow(words);
  });

  test.each([
    ['is new', undefined, true],
    ['is being created', { spec: { agentPoolProfiles: [{}] }, status: { agentPoolProfiles: [] } }, true],
    ['has its pools', { spec: { agentPoolProfiles: [{}] }, status: { agentPoolProfiles: [{}] } }, false],
    ['has lost its status in a move', { spec: {} }, false],
  ])('that %s needs profiles or not', (_state, stored, expected) => {
    expect(needsProfiles(stored)).toBe(expected);
  });
});

describe('an agent pool', () => {
  const AUTO = { enableAutoScaling: true };
  const RUNNING = { spec: { count: 3 }, status: { count: 5 } };
  const machinePool = ({ managedBy, replicas = 3, version }) =>
    objectOf(
      'MachinePool',
      'workers',
      { replicas, template: { spec: { version } } },
      { 'cluster.x-k8s.io/replicas-managed-by': managedBy },
    );

  test.each([
    [
      'its version and count',
      {},
      { version: 'v1.34.1' },
      undefined,
      { orchestratorVersion: '1.34.1', count: 3 },
    ],
    ['a count of none', {}, { replicas: 0 }, RUNNING, { count: 0 }],
    ['a count for AKS to start from', AUTO, {}, undefined, { ...AUTO, count: 3 }],
    [
      'that count until it reports one',
      AUTO,
      { managedBy: 'aks' },
      { spec: { count: 3 } },
      { ...AUTO, count: 3 },
    ],
    ['no count once AKS scales it', AUTO, {}, RUNNING, AUTO],
    ['not even its own count then', { ...AUTO, count: 1 }, {}, RUNNING, AUTO],
    ['no count after a move', AUTO, { managedBy: 'aks' }, { spec: {} }, AUTO],
    ['no count under another autoscaler', {}, { managedBy: 'another' }, RUNNING, {}],
    ['no count under one without a name', {}, { managedBy: '' }, RUNNING, {}],
    ['its count again when AKS stops scaling it', {}, { managedBy: 'aks' }, RUNNING, { count: 3 }],
  ])('gets %s', (_what, spec, inputs, stored, expected) => {
    expect(completeAgentPool(poolOf(spec), machinePool(inputs), stored).spec).toEqual(expected);
  });

  test.each([
    [{ count: 1 }, {}, "sets spec.count to 1, but MachinePool workers's spec.replicas makes it 3"],
    [{ orchestratorVersion: '1.33.0' }, { version: 'v1.34.1' }, 'sets spec.orchestratorVersion to "1.33.0"'],
    [AUTO, { managedBy: 'another' }, 'MachinePool workers is scaled by "another"'],
  ])('may not set %j beside %j', (spec, inputs, words) => {
    expect(() => completeAgentPool(poolOf(spec), machinePool(inputs), undefined)).toThrow(words);
  });

  test.each([
    [AUTO, undefined, 'aks'],
    [AUTO, 'aks', 'aks'],
    [{}, 'aks', undefined],
    [{}, 'another', 'another'],
    [{}, undefined, undefined],
  ])('with %j and the autoscaler %s has the autoscaler %s', (spec, managedBy, expected) => {
    expect(autoscalerOf(poolOf(spec), machinePool({ managedBy }))).toBe(expected);
  });
});
