import { beforeAll, describe, expect, test } from 'vitest';
import { Namespace, Pod, typeMeta } from '../src/kube/index.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  conditionOf,
  eventsOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  member1,
  newNamespace,
  patch,
  remove,
  unique,
} from './support/fleet.ts';
import { configMap, deployment, podSpec, work } from './support/objects.ts';

const SUSPENDED = 'Work dispatching is in a suspended state.';

let namespace;
beforeAll(async () => {
  namespace = await newNamespace();
});

const newPod = () => ({ ...typeMeta(Pod), metadata: { namespace, name: unique('pod') }, spec: podSpec() });
const newSettings = (data) => configMap(namespace, unique('settings'), data);
const workOf = (manifests, spec, metadata) => work('member1', unique('work'), manifests, spec, metadata);
const isApplied = async (object) => (await conditionOf(object, 'Applied'))?.status;

async function delivered(manifests, spec) {
  const written = workOf(manifests, spec);
  await apply(written);
  await expectSoon(() => isApplied(written), 'True');
  return written;
}

async function deleted(written) {
  await remove(fleet, written);
  await expectSoon(() => find(fleet, written), undefined);
}

describe('a suspended Work', () => {
  test('applies nothing, and that is no failure', async () => {
    const pod = newPod();
    const suspended = workOf([pod], { suspendDispatching: true });
    await apply(suspended);

    await eventually(() => conditionOf(suspended, 'Dispatching'));
    await expectStill(() => find(member1, pod), undefined);
    expect((await find(fleet, suspended)).status.conditions.map(({ type }) => type)).toEqual(['Dispatching']);
  });

  test('gets a false Dispatching condition', async () => {
    const suspended = workOf([newPod()], { suspendDispatching: true });
    await apply(suspended);
    const expected = { status: 'False', reason: 'SuspendDispatching', message: SUSPENDED };
    await expectSoon(() => conditionOf(suspended, 'Dispatching'), expect.objectContaining(expected));
  });

  test('gets exactly one event', async () => {
    const suspended = workOf([newPod()], { suspendDispatching: true });
    await apply(suspended);
    await expectSoon(() => eventsOf(suspended), [`Normal WorkDispatching ${SUSPENDED}`]);
    await patch(fleet, suspended, { metadata: { labels: { looked: 'again' } } });
    await expectStill(() => eventsOf(suspended), [`Normal WorkDispatching ${SUSPENDED}`]);
  });

  test('has its true Dispatching condition overwritten, and holds back edits and repair until it is resumed', async () => {
    const settings = newSettings({ key: 'first' });
    const written = await delivered([settings]);
    expect(await conditionOf(written, 'Dispatching')).toMatchObject({
      status: 'True',
      reason: 'Dispatching',
    });

    const manifests = [{ ...settings, data: { key: 'second' } }];
    await patch(fleet, written, { spec: { suspendDispatching: true, workload: { manifests } } });
    await expectSoon(async () => (await conditionOf(written, 'Dispatching')).status, 'False');
    await patch(member1, settings, { data: { key: 'hotfix' } });
    await expectStill(async () => (await find(member1, settings)).data.key, 'hotfix');

    await patch(fleet, written, { spec: { suspendDispatching: false } });
    await expectSoon(async () => (await find(member1, settings)).data.key, 'second');
    await expectSoon(
      () => eventsOf(written),
      [
        `Normal WorkDispatching ${SUSPENDED}`,
        'Normal WorkDispatching Work is being dispatched to member clusters.',
      ],
    );
  });

  test('is still deleted, with its copy', async () => {
    const pod = newPod();
    const written = await delivered([pod]);
    await patch(fleet, written, { spec: { suspendDispatching: true } });
    await deleted(written);
    await expectSoon(() => find(member1, pod), undefined);
  });
});

describe('deleting a hand-written Work', () => {
  test('keeps its copy if preserveResourcesOnDeletion is true', async () => {
    const pod = newPod();
    await deleted(await delivered([pod], { preserveResourcesOnDeletion: true }));
    const { metadata } = await find(member1, pod);
    expect([metadata.deletionTimestamp, metadata.labels, metadata.annotations]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test.each([
    ['false', { preserveResourcesOnDeletion: false }],
    ['unset', {}],
  ])('deletes its copy if preserveResourcesOnDeletion is %s', async (_value, spec) => {
    const pod = newPod();
    const written = await delivered([pod], spec);
    expect((await find(fleet, written)).metadata.finalizers).toEqual(['karmada.io/execution-controller']);
    expect((await find(member1, pod)).metadata.labels['karmada.io/managed']).toBe('true');
    await deleted(written);
    await expectSoon(() => find(member1, pod), undefined);
  });

  test('takes along a namespace that it made, unless a released copy is in it', async () => {
    const [emptied, shared] = [unique('emptied'), unique('shared')].map((name) => ({
      ...typeMeta(Namespace),
      metadata: { name },
    }));
    const [first, second] = [emptied, shared].map(({ metadata }) => configMap(metadata.name, 'settings'));
    const written = await delivered([first, emptied, shared]);
    expect((await find(member1, emptied)).status.phase).toBe('Active');
    await deleted(await delivered([second], { preserveResourcesOnDeletion: true }));

    await deleted(written);

    expect((await find(member1, emptied))?.status.phase).not.toBe('Active');
    expect((await find(member1, shared)).status.phase).toBe('Active');
    await expectSoon(
      () => eventsOf(written),
      expect.arrayContaining([expect.stringMatching(/^Normal CopyKept .* still holds ConfigMap/)]),
    );
  });
});

describe('applying', () => {
  test('goes on past a manifest that fails, says which, and reports the recovery', async () => {
    const [broken, sound] = [{ ...newSettings(), data: { 'not a key': 'x' } }, newSettings()];
    const written = workOf([broken, { kind: 'Nameless' }, sound]);
    await apply(written);

    const failure = await eventually(() => conditionOf(written, 'Applied'));
    expect(failure).toMatchObject({ status: 'False', reason: 'AppliedFailed' });
    expect(failure.message).toMatch(
      /^Failed to apply all manifests \(1\/3\): .*not a key.*manifests\[1\] needs an apiVersion/,
    );
    expect(await find(member1, sound)).toBeDefined();

    await patch(fleet, written, { spec: { workload: { manifests: [sound] } } });
    await expectSoon(() => isApplied(written), 'True');
    await expectSoon(
      () => eventsOf(written),
      [expect.stringMatching(/^Normal SyncSucceed /), expect.stringMatching(/^Warning SyncFailed /)],
    );
  });

  test('sends no event for a first success, and reports each copy', async () => {
    const web = deployment(namespace, unique('web'), 1);
    const written = await delivered([web]);
    const identifier = {
      ordinal: 0,
      group: 'apps',
      version: 'v1',
      kind: 'Deployment',
      resource: 'deployments',
      ...web.metadata,
    };
    const expected = [
      { identifier, health: 'Healthy', status: expect.objectContaining({ readyReplicas: 1 }) },
    ];
    await expectSoon(async () => (await find(fleet, written)).status.manifestStatuses, expected);
    expect(await eventsOf(written)).toEqual([]);
  });

  test('repairs our fields, keeps what others add, and removes what the manifest drops', async () => {
    const settings = newSettings({ changed: 'ours', removed: 'ours', dropped: 'ours' });
    const written = await delivered([settings]);
    const dataOf = async () => (await find(member1, settings)).data;

    await patch(member1, settings, { data: { changed: 'theirs', removed: null, added: 'theirs' } });
    await expectSoon(dataOf, { ...settings.data, added: 'theirs' });

    await patch(fleet, written, {
      spec: { workload: { manifests: [{ ...settings, data: { changed: 'ours' } }] } },
    });
    await expectSoon(dataOf, { changed: 'ours', added: 'theirs' });
  });

  test("never takes or deletes another Work's copy, even under overwrite", async () => {
    const settings = newSettings({ key: 'first' });
    await delivered([settings]);
    const annotations = { 'work.karmada.io/conflict-resolution': 'overwrite' };
    const rival = workOf([{ ...settings, data: { key: 'second' } }], {}, { annotations });
    await apply(rival);

    await expectSoon(
      async () => (await conditionOf(rival, 'Applied'))?.message,
      expect.stringContaining('belongs to the Work'),
    );
    await deleted(rival);
    expect((await find(member1, settings)).data.key).toBe('first');
  });

  test('slows down when something on the member keeps undoing the repair', async () => {
    const settings = newSettings({ key: 'ours' });
    const written = await delivered([settings]);
    const fight = async () => {
      await patch(member1, settings, { data: { key: 'theirs' } });
      return (await conditionOf(written, 'Applied')).message;
    };
    await expectSoon(fight, expect.stringContaining('its repair is slowed'));
    await deleted(written);
  });

  test("keeps a Secret's values out of conditions and events", async () => {
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace, name: unique('secret') },
      data: { pin: 48_151_623 },
    };
    const written = workOf([secret]);
    await apply(written);
    const { message } = await eventually(() => conditionOf(written, 'Applied'));
    const events = await eventually(
      () => eventsOf(written),
      (found) => found.length > 0,
    );
    expect(message).toContain('pin');
    expect(message + events.join()).not.toContain('48151623');
    await deleted(written);
  });
});

test("a Work outside a member's namespace is refused", async () => {
  await expect(fleet.create(workOf([], {}, { namespace }))).rejects.toThrow('karmada-es-<member>');
});
