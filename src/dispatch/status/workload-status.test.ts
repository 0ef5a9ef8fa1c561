import { describe, expect, test } from 'vitest';
import { aggregatorFor } from './template-status.ts';

const template = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', generation: 5 },
  spec: { replicas: 2 },
};
const NOW = '2030-01-01T00:00:00Z';

function report(clusterName, ready, { status = {}, ...rest } = {}) {
  const counts = { replicas: ready, updatedReplicas: ready, readyReplicas: ready, availableReplicas: ready };
  const conditions = [{ type: 'Available', status: 'True' }];
  return {
    clusterName,
    applied: true,
    wanted: ready || 1,
    health: 'Healthy',
    status: { generation: 9, observedGeneration: 9, ...counts, conditions, ...status },
    ...rest,
  };
}
const tally = (of, reports, more = {}) =>
  aggregatorFor(of, {})({ template: of, reports, before: { observedGeneration: 4 }, now: NOW, ...more });
const sum = (reports, before = { observedGeneration: 4 }, now = NOW) =>
  tally(template, reports, { before, now });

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

describe('counts are given in terms of the template', () => {
  const helm = {
    ...template,
    metadata: { ...template.metadata, annotations: { 'meta.helm.sh/release-name': 'web' } },
  };
  const choosing = (of, choice) => ({
    ...of,
    metadata: {
      ...of.metadata,
      annotations: { ...of.metadata.annotations, 'fleetkeel.io/status-counts': choice },
    },
  });
  const duplicated = [report('a', 2), report('b', 2)];

  test.each([
    ['not by default', template, 4],
    ['for Helm, which waits while there are more replicas than asked for', helm, 2],
    ['when the template asks', choosing(template, 'template'), 2],
    ['not when it declines', choosing(helm, 'sum'), 4],
  ])('%s', (_when, of, count) => {
    expect(tally(of, duplicated)).toMatchObject({
      replicas: count,
      readyReplicas: count,
      observedGeneration: 5,
    });
  });

  test('and reach it only when the last pod is ready', () => {
    const almost = report('c', 2, {
      health: 'Unhealthy',
      status: { readyReplicas: 1, availableReplicas: 1 },
    });
    expect(tally(helm, [...duplicated, almost])).toMatchObject({ replicas: 2, readyReplicas: 1 });
  });

  test('but not for replicas that found no room', () => {
    const problem = { reason: 'Unschedulable', message: 'No room' };
    expect(tally(template, [report('a', 1)], { problem })).toMatchObject({
      readyReplicas: 1,
      conditions: [{}, { status: 'False', ...problem }],
    });
  });
});

test('an unreachable member is left out and named, unless no other can be reached', () => {
  const away = report('b', 1, { away: true, applied: false, appliedMessage: 'b is not ready' });
  expect(sum([report('a', 1), away])).toMatchObject({
    observedGeneration: 5,
    updatedReplicas: 2,
    conditions: [
      { status: 'True' },
      { reason: 'NewReplicaSetAvailable' },
      { type: 'MembersReachable', message: expect.stringContaining(': b') },
    ],
  });
  expect(sum([report('a', 2, { away: true })])).toMatchObject({
    observedGeneration: 4,
    conditions: [{ status: 'False' }, { reason: 'MemberUnreachable' }],
  });
});

test("a StatefulSet's revisions agree only when they do on every member", () => {
  const set = { ...template, kind: 'StatefulSet' };
  const at = (name, currentRevision) =>
    report(name, 1, { status: { currentRevision, updateRevision: `new-${name}` } });
  expect(tally(set, [at('a', 'new-a'), at('b', 'old')])).toMatchObject({
    currentRevision: 'old',
    updateRevision: 'new-b',
  });
  expect(tally(set, [at('a', 'new-a'), at('b', 'new-b')])).toMatchObject({
    currentRevision: 'new-a',
    updateRevision: 'new-a',
  });
});
