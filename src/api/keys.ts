// The namespaces, labels, annotations and finalizers that users and other tools see. All of them are stored.

export const SYSTEM_NAMESPACE = 'karmada-system';
export const CREDENTIALS_NAMESPACE = 'karmada-cluster';
export const EXECUTION_NAMESPACE_PREFIX = 'karmada-es-';

export const HUB_LEASE = { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel-hub' } as const;

export const LABELS = {
  /** On a copy. */
  managed: 'karmada.io/managed',
  /** On a copy: the id of the fleet that it belongs to. */
  fleet: 'fleetkeel.io/fleet',
  /** On what Fleetkeel installs for its own use, which is never a template. */
  system: 'fleetkeel.io/system',
  /** On a Namespace that is not to go to every member. */
  skipAutoPropagation: 'namespace.karmada.io/skip-auto-propagation',
} as const;

export const ANNOTATIONS = {
  /** On a copy. */
  workName: 'work.karmada.io/name',
  workNamespace: 'work.karmada.io/namespace',
  revision: 'fleetkeel.io/revision',
  /** On a member's Namespace that the fleet made, as opposed to one that it found there. */
  created: 'fleetkeel.io/created',
  /** On a template or a Work: `overwrite` or `abort`. */
  conflictResolution: 'work.karmada.io/conflict-resolution',
  /** On a Work that the hub made: which object it carries. */
  template: 'fleetkeel.io/template',
  /** On a Work that the removal gate let through: why. */
  removal: 'fleetkeel.io/removal',
  /** On a Work: the override policies that shaped its manifest. */
  overrides: 'fleetkeel.io/overrides',
  /** On a Work that its policy suspended, as opposed to a person. */
  suspendedByPolicy: 'fleetkeel.io/suspended-by-policy',
  /** On a binding and its Works: the policy that placed them. */
  policyName: 'propagationpolicy.karmada.io/name',
  policyNamespace: 'propagationpolicy.karmada.io/namespace',
  clusterPolicyName: 'clusterpropagationpolicy.karmada.io/name',
} as const;

export const FINALIZERS = {
  work: 'karmada.io/execution-controller',
  cluster: 'karmada.io/cluster-controller',
} as const;
