import { expect, test } from 'vitest';
import * as keys from './keys.ts';

test('every key that a release has stored stays as it is', () => {
  expect({ ...keys }).toMatchObject({
    SYSTEM_NAMESPACE: 'karmada-system',
    CREDENTIALS_NAMESPACE: 'karmada-cluster',
    EXECUTION_NAMESPACE_PREFIX: 'karmada-es-',
    HUB_LEASE: { namespace: 'karmada-system', name: 'fleetkeel-hub' },
    LABELS: {
      managed: 'karmada.io/managed',
      fleet: 'fleetkeel.io/fleet',
      system: 'fleetkeel.io/system',
      skipAutoPropagation: 'namespace.karmada.io/skip-auto-propagation',
      retainReplicas: 'resourcetemplate.karmada.io/retain-replicas',
      deletionProtected: 'resourcetemplate.karmada.io/deletion-protected',
    },
    ANNOTATIONS: {
      workName: 'work.karmada.io/name',
      workNamespace: 'work.karmada.io/namespace',
      revision: 'fleetkeel.io/revision',
      created: 'fleetkeel.io/created',
      conflictResolution: 'work.karmada.io/conflict-resolution',
      template: 'fleetkeel.io/template',
      removal: 'fleetkeel.io/removal',
      overrides: 'fleetkeel.io/overrides',
      suspendedByPolicy: 'fleetkeel.io/suspended-by-policy',
      policyName: 'propagationpolicy.karmada.io/name',
      policyNamespace: 'propagationpolicy.karmada.io/namespace',
      clusterPolicyName: 'clusterpropagationpolicy.karmada.io/name',
      templateRevision: 'fleetkeel.io/template-revision',
      run: 'fleetkeel.io/run',
      propagateDeps: 'fleetkeel.io/propagate-deps',
      dependency: 'fleetkeel.io/dependency',
      scheduledFor: 'fleetkeel.io/scheduled-for',
      rescheduled: 'fleetkeel.io/rescheduled',
      affinityName: 'fleetkeel.io/affinity-name',
      evictedFrom: 'fleetkeel.io/evicted-from',
      taintAfterSeconds: 'fleetkeel.io/taint-after-seconds',
      statusCounts: 'fleetkeel.io/status-counts',
    },
    TAINTS: {
      unreachable: 'cluster.karmada.io/unreachable',
      notReady: 'cluster.karmada.io/not-ready',
      unschedulable: 'cluster.karmada.io/unschedulable',
      draining: 'fleetkeel.io/draining',
    },
    FINALIZERS: { work: 'karmada.io/execution-controller', cluster: 'karmada.io/cluster-controller' },
  });
});
