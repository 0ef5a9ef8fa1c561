import { expect, test } from 'vitest';
import { sumDeploymentStatus } from './deployment-status.ts';

const template = { metadata: { name: 'web', generation: 5 }, spec: { replicas: 2 } };
const NOW = '2030-01-01T00:00:00Z';

function report(clusterName, ready, { status = {}, ...rest } = {}) {
  const counts = { replicas: ready, updatedReplicas: ready, readyReplicas: ready, availableReplicas: ready };
  const conditions = [{ type: 'Available', status: 'True' }];
  return {
    clusterName,
    applied: true,
    health: 'Healthy',
    status: { generation: 9, observedGeneration: 9, ...counts, conditions, ...status },
    ...rest,
  };
}
const sum = (reports, before = { observedGeneration: 4 }, now = NOW) =>
  sumDeploymentStatus(template, reports, before, now);

test('counts are summed, and the generation is observed once every member has observed its own', () => {
  expect(sum([report('a', 1), report('b', 1)])).toMatchObject({
    observedGeneration: 5,
    replicas: 2,
    availableReplicas: 2,
    conditions: [
      { type: 'Available', status: 'True' },
      { type: 'Progressing', reason: 'NewReplicaSetAvailable' },
    ],
  });
});

test.each([
  ['has an earlier manifest', report('b', 2, { applied: false })],
  ['has not observed the new one', report('b', 2, { status: { observedGeneration: 8 } })],
  ['has no pods while the sums look complete', report('b', 0, { health: 'Unhealthy' })],
])('the generation is not observed while a member %s', (_what, behind) => {
  expect(sum([report('a', 2), behind]).observedGeneration).toBe(4);
  expect(sum([report('a', 2), behind], { observedGeneration: 5 }).observedGeneration).toBe(4);
});

test('it is observed during a rollout whose sums show that it is under way', () => {
  expect(sum([report('a', 1), report('b', 0, { health: 'Unhealthy' })]).observedGeneration).toBe(5);
});

test('a workload that is placed nowhere is never rolled out', () => {
  expect(sum([])).toMatchObject({
    observedGeneration: 4,
    conditions: [{ status: 'False' }, { reason: 'NoClusterFit' }],
  });
});

test('a deadline that was missed by an earlier release does not fail this one', () => {
  const conditions = [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded' }];
  expect(sum([report('a', 0, { status: { conditions } })]).conditions[1].reason).toBe(
    'ProgressDeadlineExceeded',
  );
  expect(sum([report('a', 0, { status: { conditions, observedGeneration: 8 } })]).conditions[1].reason).toBe(
    'ReplicaSetUpdated',
  );
});

test('the same reports give the same status later, so nothing is written again', () => {
  const first = sum([report('a', 2)]);
  expect(sum([report('a', 2)], first, '2031-01-01T00:00:00Z')).toEqual(first);
});
