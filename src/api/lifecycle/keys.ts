// Cluster API's labels, annotations and finalizers, and Fleetkeel's own on its kinds. All of them are stored.

export const CORE_GROUP = 'cluster.x-k8s.io';

/** The condition of a Cluster whose member runs dispatched workloads. */
export const RUNS_WORKLOADS = 'RunsWorkloads';

export const LABELS = {
  cluster: 'cluster.x-k8s.io/cluster-name',
  /** Empty, on a Machine of a control plane. */
  controlPlane: 'cluster.x-k8s.io/control-plane',
  controlPlaneName: 'cluster.x-k8s.io/control-plane-name',
  deployment: 'cluster.x-k8s.io/deployment-name',
  set: 'cluster.x-k8s.io/set-name',
  pool: 'cluster.x-k8s.io/pool-name',
  templateHash: 'machine-template-hash',
  /** On the Node of a machine that its cloud may take away. */
  interruptible: 'cluster.x-k8s.io/interruptible',
  /** On a Pod: `skip` or `wait-completed`. */
  drain: 'cluster.x-k8s.io/drain',
  /** On a ClusterRole whose rules the core controllers get. */
  aggregate: 'cluster.x-k8s.io/aggregate-to-manager',
} as const;

export const ANNOTATIONS = {
  paused: 'cluster.x-k8s.io/paused',
  /** On a Machine that is to go first in a scale-down. */
  deleteMachine: 'cluster.x-k8s.io/delete-machine',
  skipRemediation: 'cluster.x-k8s.io/skip-remediation',
  remediateMachine: 'cluster.x-k8s.io/remediate-machine',
  disableMachineCreate: 'cluster.x-k8s.io/disable-machine-create',
  replicasManagedBy: 'cluster.x-k8s.io/replicas-managed-by',
  autoscalerMinimum: 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size',
  clonedFromName: 'cluster.x-k8s.io/cloned-from-name',
  clonedFromGroupKind: 'cluster.x-k8s.io/cloned-from-groupkind',
  /** What the other version of an object cannot express. It describes its own object, and is never passed on. */
  conversionData: 'cluster.x-k8s.io/conversion-data',
  revision: 'machinedeployment.clusters.x-k8s.io/revision',
  skipPreflightChecks: 'machineset.cluster.x-k8s.io/skip-preflight-checks',
  excludeDraining: 'machine.cluster.x-k8s.io/exclude-node-draining',
  excludeVolumeWait: 'machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach',
  certificatesExpiry: 'machine.cluster.x-k8s.io/certificates-expiry',
  /** While it is on any object, a move waits. */
  blockMove: 'clusterctl.cluster.x-k8s.io/block-move',
  deleteForMove: 'clusterctl.cluster.x-k8s.io/delete-for-move',

  /** `false` on a Cluster that is not to join the fleet. */
  enrol: 'fleetkeel.io/enrol',
  /** On a Cluster: its name in the fleet, if that is not its own. */
  memberName: 'fleetkeel.io/member-name',
  /** On a Cluster: a URL for people, if they cannot reach the address in its kubeconfig. */
  clientEndpoint: 'fleetkeel.io/client-endpoint',
  /** On a CRD whose objects no other hub can manage: why. */
  immovable: 'fleetkeel.io/immovable',
  /** On a built-in provider's inventory entry: the template to use when none is named. */
  defaultFlavor: 'fleetkeel.io/default-flavor',
  /** On an object that a MachineHealthCheck made from its template. */
  remediationRequest: 'fleetkeel.io/remediation-request',
  /** On a MachineSet: when its deployment made it. */
  setCreatedAt: 'fleetkeel.io/created-at',
  /** The keys that an object has from its template, so that one which the template drops goes too. */
  inherited: 'fleetkeel.io/inherited',
} as const;

/** A Machine's deletion waits while it has an annotation that starts with one of these. */
export const HOOKS = {
  preDrain: 'pre-drain.delete.hook.machine.cluster.x-k8s.io',
  preTerminate: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io',
} as const;

export const FINALIZERS = {
  cluster: 'cluster.cluster.x-k8s.io',
  machine: 'machine.cluster.x-k8s.io',
  machineSet: 'cluster.x-k8s.io/machineset',
  machineDeployment: 'cluster.x-k8s.io/machinedeployment',
  machinePool: 'machinepool.cluster.x-k8s.io',
  resourceSet: 'addons.cluster.x-k8s.io',
} as const;

export const TAINTS = {
  /** On a new Node, until it has its Machine's labels. */
  uninitialized: 'node.cluster.x-k8s.io/uninitialized',
  /** On a Node that a rollout is going to replace. */
  outdatedRevision: 'node.cluster.x-k8s.io/outdated-revision',
} as const;

export const CLUSTER_SECRET_TYPE = 'cluster.x-k8s.io/secret';

/** Its kubeconfig is under the key `value`. */
export function kubeconfigSecretName(cluster: string): string {
  return `${cluster}-kubeconfig`;
}
