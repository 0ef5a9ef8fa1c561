import { defineKind, installKinds, runManager, startController, z } from 'fleetkeel/runtime';

// An infrastructure provider that starts nothing: its clusters are provisioned at once, and its machines never.

const GROUP = 'infrastructure.cluster.x-k8s.io';
const anything = z.looseObject({});

function idleKind(kind) {
  const defined = defineKind({
    group: GROUP,
    version: 'v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    spec: anything,
    status: anything,
  });
  const crd = defined.crd();
  return {
    ...defined,
    crd: () => ({ ...crd, metadata: { ...crd.metadata, labels: { 'cluster.x-k8s.io/v1beta2': 'v1' } } }),
  };
}

const KINDS = ['IdleCluster', 'IdleMachine', 'IdleMachineTemplate'].map(idleKind);

export function installProvider(client) {
  return installKinds(client, KINDS);
}

export function runProvider(config, signal) {
  return runManager({ name: 'idle-provider', config, signal, graceMs: 0 }, (scope, cluster) => {
    startController(scope, {
      name: 'idle-cluster',
      cluster,
      for: cluster.informer(KINDS[0]),
      async reconcile({ metadata }, { status }) {
        if (metadata.ownerReferences) status.assign({ initialization: { provisioned: true } });
      },
    });
  });
}

/** A kubeadm cluster of one machine. Nothing listens at its endpoint. */
export function clusterObjects(name) {
  const metadata = { namespace: 'default', name };
  const reference = (apiGroup, kind) => ({ apiGroup, kind, name });
  return [
    {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata,
      spec: {
        infrastructureRef: reference(GROUP, 'IdleCluster'),
        controlPlaneRef: reference('controlplane.cluster.x-k8s.io', 'KubeadmControlPlane'),
      },
    },
    {
      apiVersion: `${GROUP}/v1`,
      kind: 'IdleCluster',
      metadata,
      spec: { controlPlaneEndpoint: { host: '127.0.0.1', port: 1 } },
    },
    { apiVersion: `${GROUP}/v1`, kind: 'IdleMachineTemplate', metadata, spec: { template: { spec: {} } } },
    {
      apiVersion: 'controlplane.cluster.x-k8s.io/v1beta2',
      kind: 'KubeadmControlPlane',
      metadata,
      spec: {
        version: 'v1.34.3',
        replicas: 1,
        kubeadmConfigSpec: {},
        machineTemplate: { spec: { infrastructureRef: reference(GROUP, 'IdleMachineTemplate') } },
      },
    },
  ];
}
