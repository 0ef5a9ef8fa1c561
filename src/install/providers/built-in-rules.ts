import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';

// What the hub may do on the management cluster for each provider that is switched on.

const READ = ['get', 'list', 'watch'];
const WRITE = [...READ, 'create', 'patch', 'delete'];

const CORE = 'cluster.x-k8s.io';
const BOOTSTRAP = 'bootstrap.cluster.x-k8s.io';
const CONTROL_PLANE = 'controlplane.cluster.x-k8s.io';
const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';

function may(verbs: string[], apiGroups: string[], ...resources: string[]): PolicyRule {
  return { apiGroups, resources, verbs };
}

const COMMON = [
  may(READ, [CORE], 'clusters', 'machines', 'machinepools'),
  may(READ, [''], 'secrets'),
  may(['create', 'patch'], [''], 'events'),
];

/** By the provider's label. A provider in another group grants its kinds by a ClusterRole that is aggregated. */
export const BUILT_IN_RULES: Record<string, PolicyRule[]> = {
  'cluster-api': [
    ...COMMON,
    may(WRITE, [CORE, 'addons.cluster.x-k8s.io', BOOTSTRAP, CONTROL_PLANE, INFRASTRUCTURE], '*'),
    // For ClusterResourceSets.
    may(READ, [''], 'configmaps'),
    may(['patch'], [''], 'configmaps', 'secrets'),
    // For the kubeconfig of a cluster that has no control plane object.
    may(['create'], [''], 'secrets'),
  ],
  'bootstrap-kubeadm': [...COMMON, may(WRITE, [BOOTSTRAP], '*'), may(WRITE, [''], 'secrets', 'configmaps')],
  'control-plane-kubeadm': [
    ...COMMON,
    may(WRITE, [BOOTSTRAP, CONTROL_PLANE, INFRASTRUCTURE], '*'),
    may(WRITE, [CORE], 'machines', 'machines/status'),
    may(WRITE, [''], 'secrets'),
  ],
  // Its own controllers run on the host. This is what the core does with its objects.
  'infrastructure-local': [may(WRITE, ['infrastructure.fleetkeel.io', 'controlplane.fleetkeel.io'], '*')],
  'infrastructure-azure-aso': [
    ...COMMON,
    may(WRITE, [INFRASTRUCTURE, 'resources.azure.com', 'containerservice.azure.com'], '*'),
    may(['patch'], [CORE], 'machinepools'),
    may(WRITE, [''], 'secrets'),
  ],
};

/** For any core provider, also upstream's. */
export const ENROLMENT_RULES = [
  may(READ, [CORE], 'clusters'),
  may(['patch'], [CORE], 'clusters/status'),
  may(['get'], [''], 'secrets'),
  // Its UID tells this management cluster from another.
  { ...may(['get'], [''], 'namespaces'), resourceNames: ['kube-system'] },
];
