import { requestsOf } from '../../src/kube/resources.ts';

// Members and requests for the scheduler's pure functions.

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();

export const STATIC = { replicaScheduling: { replicaSchedulingType: 'Divided' } };
export const DYNAMIC = {
  replicaScheduling: {
    replicaSchedulingType: 'Divided',
    weightPreference: { dynamicWeight: 'AvailableReplicas' },
  },
};
export const AGGREGATED = {
  replicaScheduling: { replicaSchedulingType: 'Divided', replicaDivisionPreference: 'Aggregated' },
};

const SERVED = [
  ['apps/v1', 'Deployment'],
  ['batch/v1', 'Job'],
  ['v1', 'ConfigMap', 'PersistentVolumeClaim'],
].map(([groupVersion, ...kinds]) => ({ groupVersion, resources: kinds.map((kind) => ({ kind })) }));

/** A member with room for so many pods, that has been ready, or not, for so many seconds. */
export function member(
  name,
  { labels, room = 100, serves = SERVED, ready = true, since = 3600, ...spec } = {},
) {
  return {
    metadata: { name, labels, creationTimestamp: ago(86_400) },
    spec,
    status: {
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: ago(since) }],
      apiEnablements: serves,
      resourceSummary: { allocatable: { pods: String(room + 5) }, allocated: { pods: '5' } },
    },
  };
}

export const taint = (key, effect, age = 0) => ({ key, effect, timeAdded: ago(age) });
export const unreachable = (name, age = 0, more = {}) =>
  member(name, {
    ready: false,
    taints: [taint('cluster.karmada.io/unreachable', 'NoSchedule', age)],
    ...more,
  });

export function request(fields) {
  return {
    identity: 'Deployment.apps/shop/web',
    kind: { apiVersion: 'apps/v1', kind: 'Deployment' },
    requests: requestsOf(undefined),
    placement: {},
    previous: [],
    occasion: 'edit',
    now: NOW,
    ...fields,
  };
}

export const targets = (shares) => Object.entries(shares).map(([name, replicas]) => ({ name, replicas }));
export const sharesOf = (result) =>
  Object.fromEntries(result.targets.map(({ name, replicas }) => [name, replicas]));
