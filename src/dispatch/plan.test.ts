import { describe, expect, test } from 'vitest';
import { byKind, deployment, job, on, policy, weighted } from '../../test/support/objects.ts';
import { member, NOW, taint } from '../../test/support/scheduling.ts';
import { ManualClock } from '../testing/index.ts';
import { bindingRecord } from './binding-record.ts';
import { planTemplate } from './plan.ts';
import { TeardownGuard } from './teardown.ts';

const DEFAULTS = { priority: 0, preemption: 'Never', conflictResolution: 'Abort' };
const withUid = (object, uid) => ({ ...object, metadata: { ...object.metadata, uid } });
const selecting = (template, spec, name = 'all') =>
  policy('shop', name, [byKind(template)], { ...DEFAULTS, ...spec });

function situationOf(template, spec, more) {
  const replicasPath = ['spec', template.kind === 'Job' ? 'parallelism' : 'replicas'];
  return {
    versions: [template],
    traits: new Map([[template.apiVersion, { plural: `${template.kind.toLowerCase()}s`, replicasPath }]]),
    policies: [selecting(template, spec)],
    overrides: [],
    members: ['a', 'b', 'c'].map((name) => member(name)),
    works: [],
    requirements: [],
    gettingKind: new Set(),
    unhealthySince: new Map(),
    hasWorkloadOf: () => false,
    now: NOW,
    ...more,
  };
}

/** The situation once its plan is stored, and then something changes. */
function after(situation, change) {
  const plan = planTemplate(situation);
  const { annotations, spec } = bindingRecord(plan, situation);
  const works = new Map([...situation.works, ...plan.writes].map((work) => [work.metadata.namespace, work]));
  for (const { work } of plan.removals) works.delete(work.metadata.namespace);
  return {
    ...situation,
    binding: { metadata: { annotations }, spec },
    works: [...works.values()],
    ...change,
  };
}

const memberOf = ({ metadata }) => metadata.namespace.replace('karmada-es-', '');
function actionsOf(situation, field = 'replicas') {
  const { writes, removals } = planTemplate(situation);
  return [
    ...writes.map((work) => `${memberOf(work)} ${work.spec.workload.manifests[0].spec[field]}`),
    ...removals.map(({ work, cause }) => `${memberOf(work)} ${cause}`),
  ].toSorted((left, right) => left.localeCompare(right));
}

describe('a Job', () => {
  const divided = situationOf(
    withUid(job('shop', 'batch', { parallelism: 3, completions: 9 }), '1'),
    weighted({ a: 2, b: 1 }),
  );

  test('that is made again before the hub saw it go first loses its old Works, and reports nothing of them', () => {
    const again = after(divided, { versions: [withUid(divided.versions[0], '2')] });
    expect(actionsOf(again)).toEqual(['a Replaced', 'b Replaced']);
    expect(planTemplate(again).reports).toMatchObject([{ pending: true }, { pending: true }]);
    expect(actionsOf(after(again), 'completions')).toEqual(['a 6', 'b 3']);
  });

  test('keeps the completions that were sent when its parallelism changes', () => {
    const [template] = divided.versions;
    const wider = after(divided, { versions: [{ ...template, spec: { ...template.spec, parallelism: 4 } }] });
    expect(actionsOf(wider, 'parallelism')).toEqual(['a 3', 'b 1']);
    expect(actionsOf(wider, 'completions')).toEqual(['a 6', 'b 3']);
  });

  test('stays on a drained member once it was divided, and says so', () => {
    const drained = after(divided, {
      members: [member('a'), member('b', { taints: [taint('drain', 'NoExecute')] })],
    });
    expect(actionsOf(drained, 'completions')).toEqual(['a 6', 'b 3']);
    expect(planTemplate(drained).evictions.condition.reason).toBe('JobStays');
  });
});

test('mending a mistyped policy moves nothing, although the fleet has grown meanwhile', () => {
  const web = deployment('shop', 'web', 6);
  const even = weighted({});
  const placed = situationOf(web, even, { members: [member('a'), member('b')] });
  const mistyped = after(placed, {
    policies: [selecting(web, { placement: { ...even.placement, ...on('typo').placement } })],
  });
  const mended = after(mistyped, { policies: placed.policies, members: [...placed.members, member('c')] });
  expect(actionsOf(mended)).toEqual(['a 3', 'b 3']);
});

test('a template passes to another policy after two seconds, and not before', async () => {
  const web = deployment('shop', 'web', 1);
  const handedOver = after(situationOf(web, on('a')), { policies: [selecting(web, on('b'), 'other')] });
  const clock = new ManualClock();
  const guard = new TeardownGuard(clock);
  const delay = () => guard.delayFor('web', planTemplate(handedOver), handedOver);
  expect(delay()).toBe(2000);
  await clock.advance(1999);
  expect(delay()).toBe(1);
  await clock.advance(1);
  expect(delay()).toBe(0);
});
