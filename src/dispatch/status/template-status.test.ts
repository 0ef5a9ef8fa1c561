import { describe, expect, test } from 'vitest';
import { job, podSpec, workload } from '../../../test/support/objects.ts';
import { expiryOf } from '../expiry.ts';
import { aggregatorFor } from './template-status.ts';

const NOW = '2030-01-01T00:00:00Z';
const report = (clusterName, status, more) => ({
  clusterName,
  applied: true,
  health: 'Healthy',
  status,
  ...more,
});
const holding = (...types) => ({
  conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: NOW })),
});
const tally = (template, reports, { traits = {}, ...more } = {}) =>
  aggregatorFor(template, traits)({ template, traits, reports, before: {}, now: NOW, ...more });
const typesOf = ({ conditions = [] }) => conditions.map(({ type }) => type);
const atGeneration = (generation, object) => ({ ...object, metadata: { ...object.metadata, generation } });

describe('a Job', () => {
  const once = job('shop', 'once', { ttlSecondsAfterFinished: 60 });
  const done = report('a', { succeeded: 3, startTime: '2029-01-01T00:00:00Z', ...holding('Complete') });

  test('completes without an unreachable member only if that has no share of its own', () => {
    const reports = [done, report('b', { active: 1 }, { away: true })];
    expect(typesOf(tally(once, reports))).toEqual(['SuccessCriteriaMet', 'Complete', 'MembersReachable']);
    expect(typesOf(tally(once, reports, { divided: true }))).toEqual(['MembersReachable']);
  });

  test('keeps to what the API server lets a status do', () => {
    const before = { succeeded: 5, startTime: '2029-06-01T00:00:00Z' };
    expect(tally(once, [done], { before })).toMatchObject({ ...before, completionTime: before.startTime });
    expect(tally(once, [done], { before: holding('Failed') })).toEqual({});
  });

  test('that has failed is not deleted while another member still runs it', () => {
    const failed = { ...once, status: holding('Failed') };
    expect(expiryOf(failed, [report('a', holding('Failed')), report('b', { active: 1 })])).toBe(Infinity);
    expect(expiryOf(failed, [report('a', holding('Failed')), done])).toBe(Date.parse(NOW) + 60_000);
  });
});

test("a Pod's container that has ended stays so when another member becomes the worst", () => {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: {}, spec: { ...podSpec(), restartPolicy: 'Never' } };
  const [ended, running] = [{ terminated: {} }, { running: {} }].map((state) => ({
    phase: 'Running',
    containerStatuses: [{ name: 'web', state }],
  }));
  expect(tally(pod, [report('a', running)], { before: ended })).toMatchObject(ended);
});

test('a StatefulSet that has reached no member is not current for Helm, even at its first generation', () => {
  const set = atGeneration(1, workload('StatefulSet', 'shop', 'db', { replicas: 2 }));
  const status = tally(set, [
    report('a', undefined, { applied: false, appliedMessage: 'An override fails', wanted: 0 }),
  ]);
  expect(status.readyReplicas).toBeUndefined();
  expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Reconciling', status: 'True' }));
});

test.each([
  ['autoscaling/v2', 'HorizontalPodAutoscaler', 'AbleToScale'],
  ['policy/v1', 'PodDisruptionBudget', 'DisruptionAllowed'],
])('a %s %s has the conditions of the member that is worst off', (apiVersion, kind, type) => {
  const saying = (name, status) => report(name, { conditions: [{ type, status, reason: name }] });
  expect(
    tally({ apiVersion, kind, metadata: {} }, [saying('a', 'True'), saying('b', 'False')]).conditions,
  ).toMatchObject([{ reason: 'b' }]);
});

describe('a custom kind', () => {
  const widget = atGeneration(7, { apiVersion: 'shop.test/v1', kind: 'Widget' });
  const traits = { custom: { status: {} } };
  const programmed = (status) => ({
    generation: 2,
    conditions: [{ type: 'Programmed', status, observedGeneration: 2 }],
  });

  test('shows a condition only while all members agree, and as current only when it is on all', () => {
    const conditionsOf = (other) =>
      tally(widget, [report('a', programmed('True')), other], { traits }).conditions;
    expect(conditionsOf(report('b', programmed('True')))).toMatchObject([{ observedGeneration: 7 }]);
    expect(conditionsOf(report('b', programmed('True'), { applied: false }))).toMatchObject([
      { observedGeneration: 6 },
    ]);
    expect(conditionsOf(report('b', programmed('False')))).toEqual([]);
  });

  test.each([
    [2, 7],
    ['2', '7'],
    ['5d8f', '5d8f'],
    [undefined, undefined],
  ])('that observes the generation %j shows %j', (observedGeneration, shown) => {
    expect(
      tally(widget, [report('a', { generation: 2, observedGeneration, phase: 'Up' })], { traits })
        .observedGeneration,
    ).toBe(shown);
  });

  test('with no status subresource is never written to', () => {
    expect(aggregatorFor(widget, { custom: {} })).toBeUndefined();
  });
});
