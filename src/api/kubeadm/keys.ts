import { HOOKS } from '../lifecycle/keys.ts';

// The names that Cluster API's kubeadm providers store.

export const BOOTSTRAP_GROUP = 'bootstrap.cluster.x-k8s.io';
export const CONTROL_PLANE_GROUP = 'controlplane.cluster.x-k8s.io';

export const CONTROL_PLANE_FINALIZER = 'kubeadm.controlplane.cluster.x-k8s.io';

export const KUBEADM_ANNOTATIONS = {
  skipKubeProxy: 'controlplane.cluster.x-k8s.io/skip-kube-proxy',
  skipCoreDns: 'controlplane.cluster.x-k8s.io/skip-coredns',
  /** On a control plane, from the deletion of an unhealthy Machine until its replacement exists. */
  remediationInProgress: 'controlplane.cluster.x-k8s.io/remediation-in-progress',
  /** On a replacement: which Machine it replaces, when, and at which attempt. */
  remediationFor: 'controlplane.cluster.x-k8s.io/remediation-for',
  /** On a control plane: the cluster that it has initialised. A restore keeps this, though it loses the status. */
  initialized: 'fleetkeel.io/initialized',
  /** Holds a drained Machine until its etcd member is removed. */
  cleanupHook: `${HOOKS.preTerminate}/kcp-cleanup`,
} as const;
