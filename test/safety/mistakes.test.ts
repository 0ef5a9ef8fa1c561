import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CustomResourceDefinition, Deployment, Namespace, typeMeta } from '../../src/kube/index.ts';
import { compareText } from '../../src/kube/json.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  apply,
  eventsOf,
  expectSoon,
  find,
  fleet,
  fleetkeel,
  holdersOf,
  kubectl,
  members,
  newNamespace,
  unique,
  whileStopped,
} from '../support/fleet.ts';
import {
  clearAway,
  expectNoHoldSoon,
  expectPastGathering,
  label,
  listHolds,
  namesOf,
  removals,
  stampsOf,
  theHold,
  untilReady,
} from '../support/holds.ts';
import { byKind, byName, deployment, job, on, policy, widgetDefinition } from '../support/objects.ts';

// Four mistakes, each made to 30 workloads on three members, and then undone or approved.

const NAMES = Array.from({ length: 30 }, (_, index) => `app-${String(index).padStart(2, '0')}`);
const ALL = members.map(({ name }) => name);
const PRODUCTION = { placement: { clusterAffinity: { labelSelector: { matchLabels: { env: 'prod' } } } } };
const everyCopy = (names, holders = ALL) =>
  holders.flatMap((member) => names.map((name) => `${member}/${name}`));
const listed = ({ spec }) =>
  spec.removals.flatMap(({ name, clusters }) => everyCopy([name], clusters)).toSorted(compareText);

describe('30 Deployments', () => {
  let namespace, workloads, before;
  const placed = (spec) => policy(namespace, 'all', [byKind(Deployment), byKind(job())], spec);
  const stamps = () => stampsOf(Deployment, namespace);

  beforeAll(async () => {
    namespace = await newNamespace();
    workloads = NAMES.map((name) => deployment(namespace, name, 1));
    for (const member of ALL) await label(member, { env: 'prod' });
    await apply(placed(PRODUCTION), ...workloads);
    await untilReady(namespace, 90);
    before = await stamps();
  });
  afterAll(() => clearAway(namespace));

  test('a mistyped member label removes nothing, is explained everywhere, survives a restart, and is undone without a write', async () => {
    await label('member3', { env: 'prd' });
    const hold = await theHold();
    const { name } = hold.metadata;
    expect(hold.spec).toMatchObject({
      reason: 'MemberEmptied',
      message: 'member3 would lose 30 of its 30 workloads',
      causes: [`PropagationPolicy ${namespace}/all selects members with env=prod, and member3 has env=prd`],
      copies: 30,
    });
    expect(listed(hold)).toEqual(everyCopy(NAMES, ['member3']));
    expect(await removals('list')).toMatch(new RegExp(`${name} +Held +30 `));
    expect(await removals('show', name)).toMatch(/member3 has env=prd[^]*Deployment\/app-29 +member3/);
    expect(await succeeds(fleetkeel(['status']))).toMatch(
      new RegExp(`app-00 +member3 +Held[^]*30 copies is held.*removals show ${name}`),
    );
    await expectSoon(
      () => eventsOf(hold),
      [expect.stringMatching(/^Warning RemovalHeld member3 would lose 30/)],
    );

    await whileStopped('hub', () => Promise.resolve());
    await expectPastGathering(listHolds, [hold]);

    await label('member3', { env: 'prod' });
    await expectNoHoldSoon();
    await expectPastGathering(stamps, before);
  });

  test("one mistyped name in a policy's list of three removes nothing, and the hold names it", async () => {
    await apply(placed(on('member1', 'membre2', 'member3')));
    const hold = await theHold();
    expect(listed(hold)).toEqual(everyCopy(NAMES, ['member2']));
    expect(hold.spec.causes).toEqual([
      expect.stringContaining('it names membre2, which the fleet does not have'),
    ]);

    await apply(placed(on(...ALL)));
    await expectNoHoldSoon();
    await expectPastGathering(stamps, before);
  });

  test('kubectl delete namespace removes nothing, and applying it all again rewrites no copy and runs no Job again', async () => {
    const migration = job(namespace, 'migrate');
    await apply(migration);
    await expectSoon(() => holdersOf(migration), ALL);
    const runs = await stampsOf(byKind(migration), namespace);

    await kubectl(['delete', 'namespace', namespace]);
    const hold = await theHold();
    expect(hold.spec).toMatchObject({
      reason: 'NamespaceDeleted',
      message: expect.stringContaining(`Namespace ${namespace} was deleted`),
    });
    expect(listed(hold)).toEqual(everyCopy([...NAMES, 'migrate', namespace]).toSorted(compareText));
    await expectPastGathering(listHolds, [hold]);
    for (const member of members) {
      expect((await member.get(Namespace, { name: namespace })).status.phase).toBe('Active');
    }

    await apply(
      { ...typeMeta(Namespace), metadata: { name: namespace } },
      ...workloads,
      migration,
      placed(on(...ALL)),
    );
    await expectNoHoldSoon();
    await expectPastGathering(stamps, before);
    expect(await stampsOf(byKind(migration), namespace)).toEqual(runs);
  });

  test('approving removes exactly what is listed: not what was put back, nor what was held later', async () => {
    await apply(placed(on('member1', 'member2')));
    const { metadata } = await theHold();
    await apply(
      policy(namespace, 'kept', [byName(workloads[0])], { ...on(...ALL), priority: 1, preemption: 'Always' }),
    );
    await expectSoon(async () => listed(await theHold()), everyCopy(NAMES.slice(1), ['member3']));
    await apply(placed(on('member1')));
    await expectSoon(async () => (await listHolds()).length, 2);

    expect(await removals('approve', metadata.name)).toContain('29 copies to be removed');

    const left = [...everyCopy(NAMES, ['member1', 'member2']), 'member3/app-00'];
    await expectSoon(() => namesOf(Deployment, namespace), left);
    await expectSoon(
      async () => (await listHolds()).map(({ spec }) => spec.removals[0].clusters),
      [['member2']],
    );
    await expectPastGathering(stamps, Object.fromEntries(left.map((copy) => [copy, before[copy]])));
  });

  test('rejecting leaves the copies running, and no longer managed', async () => {
    await removals('reject', (await theHold()).metadata.name);
    await expectNoHoldSoon();
    await expectSoon(
      () => namesOf(Deployment, namespace),
      [...everyCopy(NAMES, ['member1']), 'member2/app-00', 'member3/app-00'],
    );
    const { metadata, status } = await find(members[1], workloads[7]);
    expect([metadata.uid, status.readyReplicas]).toEqual([before['member2/app-07'].split(',')[0], 1]);
  });
});

describe('30 objects of a custom kind', () => {
  const group = `${unique('brake')}.example.test`;
  const definition = widgetDefinition(group);
  const Widget = { apiVersion: `${group}/v1`, kind: 'Widget' };
  let namespace, before;

  async function applyAll() {
    await untilServed(fleet, await fleet.apply(definition, { force: true }));
    await apply(
      policy(undefined, group, [byName(definition)]),
      policy(namespace, 'widgets', [Widget]),
      ...NAMES.map((name) => ({ ...Widget, metadata: { namespace, name }, spec: { size: 1 } })),
    );
  }
  beforeAll(async () => {
    namespace = await newNamespace();
    await applyAll();
    await expectSoon(() => namesOf(Widget, namespace), everyCopy(NAMES));
    before = await stampsOf(Widget, namespace);
  });
  afterAll(() => clearAway(namespace));

  test('a deleted CRD removes nothing, and putting it back rewrites no copy', async () => {
    await kubectl(['delete', 'crd', definition.metadata.name]);
    const hold = await theHold();
    expect(hold.spec.reason).toBe('DefinitionDeleted');
    expect(listed(hold)).toEqual(everyCopy([...NAMES, definition.metadata.name]).toSorted(compareText));
    expect(await holdersOf(definition)).toEqual(ALL);

    await applyAll();
    await expectNoHoldSoon();
    await expectPastGathering(() => stampsOf(Widget, namespace), before);
  });

  test('approving its deletion removes the objects and then the CRD', async () => {
    await fleet.delete(CustomResourceDefinition, definition.metadata);
    await removals('approve', (await theHold()).metadata.name);
    await eventually(
      () => holdersOf(definition),
      (holders) => holders.length === 0,
      { timeoutMs: 60_000 },
    );
    await expectNoHoldSoon();
  });
});
