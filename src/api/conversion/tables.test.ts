import { expect, test } from 'vitest';
import { apiVersionOf } from '../../../test/support/schema-objects.ts';
import { MachineDeployment } from '../lifecycle/machine-deployment.ts';
import { convert, convertedVersions } from './index.ts';

const CORE = 'cluster.x-k8s.io';
const INFRA = 'infrastructure.cluster.x-k8s.io';
const [EARLY, LATE] = ['2026-01-01T00:00:00Z', '2026-01-02T00:00:00Z'];

const oldRef = { apiVersion: `${INFRA}/v1alpha1`, kind: 'Box', name: 'a', namespace: 'team' };
const newRef = { apiGroup: INFRA, kind: 'Box', name: 'a' };
const oldMachine = { clusterName: 'edge', bootstrap: { configRef: oldRef }, infrastructureRef: oldRef };
const newMachine = { clusterName: 'edge', bootstrap: { configRef: newRef }, infrastructureRef: newRef };
const holds = (type, lastTransitionTime = EARLY) => ({
  type,
  status: 'True',
  reason: type,
  message: '',
  lastTransitionTime,
});
const fails = (type) => ({
  type,
  status: 'False',
  reason: 'Slow',
  message: 'Waiting',
  lastTransitionTime: EARLY,
});
const held = (type, lastTransitionTime = EARLY) => ({ type, status: 'True', lastTransitionTime });
const failed = (type) => ({ ...fails(type), severity: 'Info' });
const counts = { readyReplicas: 2, availableReplicas: 1, upToDateReplicas: 3 };

const clusterConditions = [
  fails('Available'),
  holds('InfrastructureReady'),
  holds('ControlPlaneAvailable', LATE),
];
const machineConditions = [holds('BootstrapConfigReady'), fails('InfrastructureReady')];

const oldConfig = {
  clusterConfiguration: {
    apiServer: { extraArgs: { v: '2', 'bind-address': '::' }, timeoutForControlPlane: '20m' },
    etcd: { local: { extraArgs: {} } },
  },
  initConfiguration: { bootstrapTokens: [{ token: 't', ttl: '24h' }] },
  joinConfiguration: {
    controlPlane: {},
    discovery: { timeout: '5m' },
    nodeRegistration: { taints: [], kubeletExtraArgs: { 'max-pods': '110' } },
  },
};
const newConfig = {
  clusterConfiguration: {
    apiServer: {
      extraArgs: [
        { name: 'bind-address', value: '::' },
        { name: 'v', value: '2' },
      ],
    },
    etcd: { local: { extraArgs: [] } },
  },
  initConfiguration: {
    bootstrapTokens: [{ token: 't', ttlSeconds: 86_400 }],
    timeouts: { controlPlaneComponentHealthCheckSeconds: 1200 },
  },
  joinConfiguration: {
    controlPlane: {},
    nodeRegistration: { taints: [], kubeletExtraArgs: [{ name: 'max-pods', value: '110' }] },
    timeouts: { controlPlaneComponentHealthCheckSeconds: 1200, tlsBootstrapSeconds: 300 },
  },
};

const PAIRS = [
  {
    kind: 'Cluster',
    v1beta1: {
      spec: { paused: true, infrastructureRef: oldRef },
      status: {
        infrastructureReady: true,
        controlPlaneReady: false,
        failureDomains: { b: {}, a: { controlPlane: true } },
        failureMessage: 'No quota',
        conditions: [
          held('Ready', LATE),
          held('ControlPlaneReady', LATE),
          held('InfrastructureReady'),
          held('Own'),
        ],
        v1beta2: { conditions: clusterConditions, workers: { replicas: 2 } },
      },
    },
    v1beta2: {
      spec: { paused: true, infrastructureRef: newRef },
      status: {
        initialization: { infrastructureProvisioned: true, controlPlaneInitialized: false },
        failureDomains: [{ name: 'a', controlPlane: true }, { name: 'b' }],
        conditions: clusterConditions,
        workers: { replicas: 2 },
        deprecated: { v1beta1: { failureMessage: 'No quota', conditions: [held('Own')] } },
      },
    },
  },
  {
    kind: 'Machine',
    v1beta1: {
      spec: {
        ...oldMachine,
        nodeDrainTimeout: '1h30m',
        nodeVolumeDetachTimeout: '1m',
        nodeDeletionTimeout: '0s',
      },
      status: {
        bootstrapReady: true,
        nodeRef: { apiVersion: 'v1', kind: 'Node', name: 'n' },
        nodeInfo: { architecture: 'arm64' },
        conditions: [failed('Ready'), held('BootstrapReady'), failed('InfrastructureReady')],
        v1beta2: { conditions: machineConditions },
      },
    },
    v1beta2: {
      spec: {
        ...newMachine,
        deletion: {
          nodeDrainTimeoutSeconds: 5400,
          nodeVolumeDetachTimeoutSeconds: 60,
          nodeDeletionTimeoutSeconds: 0,
        },
      },
      status: {
        initialization: { bootstrapDataSecretCreated: true },
        nodeRef: { name: 'n' },
        nodeInfo: { architecture: 'arm64' },
        conditions: machineConditions,
      },
    },
  },
  {
    kind: 'MachineSet',
    v1beta1: {
      spec: {
        deletePolicy: 'Oldest',
        machineNamingStrategy: { template: 'x' },
        template: { spec: oldMachine },
      },
      status: {
        replicas: 4,
        fullyLabeledReplicas: 4,
        readyReplicas: 2,
        availableReplicas: 1,
        v1beta2: counts,
      },
    },
    v1beta2: {
      spec: {
        deletion: { order: 'Oldest' },
        machineNaming: { template: 'x' },
        template: { spec: newMachine },
      },
      status: { replicas: 4, ...counts },
    },
  },
  {
    kind: 'MachineDeployment',
    v1beta1: {
      spec: {
        minReadySeconds: 5,
        rolloutAfter: LATE,
        strategy: {
          type: 'RollingUpdate',
          rollingUpdate: { maxSurge: '25%', maxUnavailable: 0, deletePolicy: 'Newest' },
          remediation: { maxInFlight: 1 },
        },
        template: { spec: oldMachine },
      },
      status: {
        replicas: 4,
        readyReplicas: 2,
        availableReplicas: 1,
        updatedReplicas: 3,
        unavailableReplicas: 3,
        v1beta2: counts,
      },
    },
    v1beta2: {
      spec: {
        rollout: {
          after: LATE,
          strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: 0 } },
        },
        deletion: { order: 'Newest' },
        remediation: { maxInFlight: 1 },
        template: { spec: { ...newMachine, minReadySeconds: 5 } },
      },
      status: { replicas: 4, ...counts },
    },
  },
  {
    kind: 'MachinePool',
    v1beta1: {
      spec: { minReadySeconds: 0, template: { metadata: {}, spec: { bootstrap: { dataSecretName: '' } } } },
      status: {
        infrastructureReady: true,
        replicas: 4,
        readyReplicas: 2,
        availableReplicas: 1,
        unavailableReplicas: 3,
        v1beta2: counts,
      },
    },
    v1beta2: {
      spec: { template: { metadata: {}, spec: { bootstrap: { dataSecretName: '' }, minReadySeconds: 0 } } },
      status: { initialization: { infrastructureProvisioned: true }, replicas: 4, ...counts },
    },
  },
  {
    kind: 'MachineHealthCheck',
    v1beta1: {
      spec: {
        nodeStartupTimeout: '10m',
        unhealthyConditions: [{ type: 'Ready', status: 'Unknown', timeout: '5m' }],
        unhealthyMachineConditions: [{ type: 'Own', status: 'False', timeout: '1s' }],
        maxUnhealthy: '40%',
        unhealthyRange: '[1-3]',
        remediationTemplate: oldRef,
      },
    },
    v1beta2: {
      spec: {
        checks: {
          nodeStartupTimeoutSeconds: 600,
          unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 300 }],
          unhealthyMachineConditions: [{ type: 'Own', status: 'False', timeoutSeconds: 1 }],
        },
        remediation: {
          triggerIf: { unhealthyLessThanOrEqualTo: '40%', unhealthyInRange: '[1-3]' },
          templateRef: { apiVersion: `${INFRA}/v1alpha1`, kind: 'Box', name: 'a' },
        },
      },
    },
  },
  {
    kind: 'ClusterResourceSet',
    group: `addons.${CORE}`,
    v1beta1: {
      status: {
        conditions: [held('ResourcesApplied')],
        v1beta2: { conditions: [holds('ResourcesApplied')] },
      },
    },
    v1beta2: { status: { conditions: [holds('ResourcesApplied')] } },
  },
  {
    kind: 'ClusterResourceSetBinding',
    group: `addons.${CORE}`,
    v1beta1: { spec: { clusterName: 'edge', bindings: [] } },
    v1beta2: { spec: { clusterName: 'edge', bindings: [] } },
  },
  {
    kind: 'KubeadmConfig',
    group: `bootstrap.${CORE}`,
    v1beta1: { spec: oldConfig, status: { ready: true, dataSecretName: 'a' } },
    v1beta2: {
      spec: newConfig,
      status: { initialization: { dataSecretCreated: true }, dataSecretName: 'a' },
    },
  },
  {
    kind: 'KubeadmConfigTemplate',
    group: `bootstrap.${CORE}`,
    v1beta1: { spec: { template: { spec: oldConfig } } },
    v1beta2: { spec: { template: { spec: newConfig } } },
  },
  {
    kind: 'KubeadmControlPlane',
    group: `controlplane.${CORE}`,
    v1beta1: {
      spec: {
        kubeadmConfigSpec: oldConfig,
        machineTemplate: { infrastructureRef: oldRef, nodeDrainTimeout: '2m', readinessGates: [] },
        rolloutBefore: { certificatesExpiryDays: 21 },
        rolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } },
        remediationStrategy: { maxRetry: 3, retryPeriod: '1m', minHealthyPeriod: '2h' },
      },
      status: {
        initialized: true,
        ready: true,
        lastRemediation: { machine: 'a', retryCount: 1, timestamp: LATE },
        replicas: 3,
        readyReplicas: 2,
        updatedReplicas: 3,
        unavailableReplicas: 1,
        v1beta2: counts,
      },
    },
    v1beta2: {
      spec: {
        kubeadmConfigSpec: newConfig,
        machineTemplate: {
          spec: { infrastructureRef: newRef, deletion: { nodeDrainTimeoutSeconds: 120 }, readinessGates: [] },
        },
        rollout: {
          before: { certificatesExpiryDays: 21 },
          strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } },
        },
        remediation: { maxRetry: 3, retryPeriodSeconds: 60, minHealthyPeriodSeconds: 7200 },
      },
      status: {
        initialization: { controlPlaneInitialized: true },
        lastRemediation: { machine: 'a', retryCount: 1, time: LATE },
        replicas: 3,
        ...counts,
      },
    },
  },
];

test.each(PAIRS)(
  'an ordinary $kind converts both ways, and needs no annotation',
  ({ kind, group = CORE, ...pair }) => {
    const [old, current] = ['v1beta1', 'v1beta2'].map((version) => ({
      apiVersion: `${group}/${version}`,
      kind,
      metadata: { name: 'edge', namespace: 'team' },
      ...pair[version],
    }));

    expect(convert(old, current.apiVersion, apiVersionOf)).toEqual(current);
    expect(convert(current, old.apiVersion, apiVersionOf)).toEqual(old);
  },
);

test('v1beta1 has the same subresources, and columns that read its own fields', () => {
  const crd = MachineDeployment.crd();
  const [{ subresources, additionalPrinterColumns }] = convertedVersions(crd);

  expect(subresources).toEqual(crd.spec.versions[0].subresources);
  expect(
    Object.fromEntries(additionalPrinterColumns.map(({ name, jsonPath }) => [name, jsonPath])),
  ).toMatchObject({
    Available: '.status.v1beta2.conditions[?(@.type=="Available")].status',
    Current: '.status.replicas',
    'Up-to-date': '.status.v1beta2.upToDateReplicas',
  });
});

test('a kind or a version without a table is an error that names the object', () => {
  const object = { apiVersion: `${CORE}/v1beta2`, kind: 'Cluster', metadata: { name: 'edge' } };

  expect(() => convert(object, `${CORE}/v1alpha4`, apiVersionOf)).toThrow('Cannot convert Cluster edge');
  expect(() => convert({ ...object, kind: 'Box' }, `${CORE}/v1beta1`, apiVersionOf)).toThrow(
    'Cannot convert Box edge',
  );
});
