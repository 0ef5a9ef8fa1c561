import { describe, expect, test } from 'vitest';
import { admin, newNamespace, Widget } from '../../test/support/runtime-cluster.ts';
import { gate, startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { ConfigMap, isBeingDeleted } from '../kube/index.ts';
import { consistently, eventually, ManualClock } from '../testing/index.ts';
import { Connection, findCondition, ownedBy, startController, TerminalError } from './index.ts';

const briefly = { timeoutMs: 300 };
const finalizer = 'runtime.example.com/clean-up';

async function setUp(services = {}) {
  const space = await newNamespace();
  const relay = await startRelay();
  const { scope } = openScope(services);
  const cluster = new Connection(scope, relay.config);
  const informerOf = (kind) => cluster.informer(kind, { namespace: space.namespace });
  const runs = [];
  function start(act, options = {}) {
    async function reconcile(widget, context) {
      runs.push(widget.metadata.name);
      await act?.(widget, context);
    }
    return startController(scope, { name: 'test', cluster, for: informerOf(Widget), reconcile, ...options });
  }
  const expectRuns = (...names) =>
    eventually(
      () => runs,
      (seen) => expect(seen).toEqual(names),
    );
  return { ...space, relay, scope, client: cluster.client, informerOf, runs, start, expectRuns };
}

describe('triggers', () => {
  test("an object is reconciled for each edit and for another's status, but not for its own", async () => {
    const { start, expectRuns, runs, createWidget, resize, statusOf, patchStatus, relay } = await setUp();
    start((widget, { status }) => status.assign({ size: widget.spec.size }));
    await createWidget('a');
    await eventually(async () => (await statusOf('a')).size === 1);
    await resize('a', 2);
    await eventually(async () => (await statusOf('a')).size === 2);
    await patchStatus('a', { note: 'theirs' });
    await expectRuns('a', 'a', 'a');
    await consistently(() => runs.length === 3, undefined, briefly);
    expect(relay.writes()).toHaveLength(2);
  });

  test("an edit and a new object go ahead of a restart's backlog", async () => {
    const { start, expectRuns, createWidget, resize, informerOf, at } = await setUp();
    for (const name of ['a', 'b', 'c', 'd']) await createWidget(name);
    const { opened, open } = gate();
    start(() => opened, { concurrency: 1 });
    await expectRuns('a');
    await createWidget('e');
    await resize('d', 2);
    await eventually(() => informerOf(Widget).get(at('d')).spec.size === 2);
    open();
    await expectRuns('a', 'd', 'e', 'b', 'c');
  });

  test('a controller for one namespace ignores the rest of a shared cache', async () => {
    const { start, expectRuns, createWidget, namespace, informerOf, scope, relay } = await setUp();
    const elsewhere = await newNamespace();
    await elsewhere.createWidget('foreign');
    const everywhere = new Connection(scope, relay.config).informer(Widget);
    const controller = start(undefined, { for: everywhere, namespace });
    await Promise.all([everywhere.synced, informerOf(Widget).synced]);
    controller.enqueue(elsewhere.at('foreign'));
    await createWidget('a');
    await expectRuns('a');
  });

  test('a change or deletion of an owned object reconciles its owner, and no namesake of it', async () => {
    const { start, expectRuns, createWidget, informerOf, configMap, at } = await setUp();
    const [owner, namesake] = [await createWidget('a'), await createWidget('b')];
    start().owns(informerOf(ConfigMap));
    await expectRuns('a', 'b');
    await admin.create(configMap('stray', {}, { ownerReferences: ownedBy({ ...namesake, kind: 'Other' }) }));
    await admin.create(configMap('owned', {}, { ownerReferences: ownedBy(owner) }));
    await expectRuns('a', 'b', 'a');
    await admin.delete(ConfigMap, at('owned'));
    await expectRuns('a', 'b', 'a', 'a');
  });

  test('only a stored object can be an owner', () => {
    expect(() => ownedBy({ ...Widget, metadata: { name: 'a' } })).toThrow('Widget a has no uid');
  });

  test.each([
    ['first', ConfigMap, /widgets/, ['c', 'a', 'b']],
    ['last', Widget, /configmaps/, ['a', 'b', 'c']],
  ])(
    'a watched object that is listed %s reconciles what it pointed to and what it points to now',
    async (_when, early, late, atStart) => {
      const { start, expectRuns, createWidget, informerOf, configMap, at, relay } = await setUp();
      for (const name of ['a', 'b', 'c']) await createWidget(name);
      await admin.create(configMap('pointer', { to: 'c' }));
      const list = relay.hold(late);
      start().watches(informerOf(ConfigMap), ({ data }) => [at(data.to)]);
      await informerOf(early).synced;
      list.release();
      await expectRuns(...atStart);
      await admin.patch(ConfigMap, at('pointer'), { data: { to: 'b' } });
      await expectRuns(...atStart, 'c', 'b');
    },
  );

  test('nothing is reconciled until the watched caches have synced too', async () => {
    const { start, expectRuns, runs, createWidget, informerOf, relay } = await setUp();
    await createWidget('a');
    const list = relay.hold(/configmaps/);
    start().owns(informerOf(ConfigMap));
    await informerOf(Widget).synced;
    await consistently(() => runs.length === 0, undefined, briefly);
    list.release();
    await expectRuns('a');
  });
});

describe('finalizers', () => {
  test('the finalizer is there before the first reconcile, and the clean-up runs once', async () => {
    const { start, createWidget, widget, at } = await setUp();
    const seen = [];
    function reconcile(object, { status }) {
      seen.push([isBeingDeleted(object), object.metadata.finalizers]);
      if (isBeingDeleted(object)) status.assign({ note: 'cleaned up' });
    }
    start(reconcile, { finalizer });
    await createWidget('a');
    await eventually(() => seen.length);
    await admin.delete(Widget, at('a'));
    await eventually(async () => !(await widget('a')));
    expect(seen).toEqual([
      [false, [finalizer]],
      [true, [finalizer]],
    ]);
  });

  test.each([
    ['fails', () => Promise.reject(new Error('not yet'))],
    ['asks to be requeued', ({ requeueAfter }) => requeueAfter(10)],
  ])("a clean-up that %s keeps the finalizer, and another's is never touched", async (_what, delay) => {
    const { start, runs, createWidget, widget, at } = await setUp();
    await createWidget('a', { finalizers: ['example.com/theirs', finalizer] });
    await admin.delete(Widget, at('a'));
    const finalizers = async () => (await widget('a')).metadata.finalizers;
    let isDone = false;
    start((_widget, context) => isDone || delay(context), { finalizer });
    await eventually(() => runs.length >= 2);
    expect(await finalizers()).toContain(finalizer);
    isDone = true;
    await eventually(finalizers, (left) => expect(left).toEqual(['example.com/theirs']));
  });

  test('a finalizer that another adds at the same moment survives', async () => {
    const { start, expectRuns, createWidget, widget, at, relay } = await setUp();
    await createWidget('a');
    const held = relay.hold(/^PATCH/);
    start(undefined, { finalizer });
    await eventually(() => held.count);
    await admin.patch(Widget, at('a'), { metadata: { finalizers: ['example.com/theirs'] } });
    held.release();
    await expectRuns('a');
    expect((await widget('a')).metadata.finalizers).toEqual(['example.com/theirs', finalizer]);
  });

  test('an object that was being deleted before we saw it is left alone', async () => {
    const { start, expectRuns, createWidget, at, relay } = await setUp();
    await createWidget('a', { finalizers: ['example.com/theirs'] });
    await admin.delete(Widget, at('a'));
    await createWidget('b', { finalizers: [finalizer] });
    start(undefined, { finalizer });
    await expectRuns('b');
    expect(relay.writes()).toEqual([]);
  });
});

describe('failures', () => {
  function refuseSmall({ spec }) {
    if (spec.size < 2) throw new TerminalError('TooSmall', 'Raise spec.size');
  }

  test('a TerminalError stalls the object without retries, until an edit mends it', async () => {
    const clock = new ManualClock();
    const { start, runs, createWidget, resize, statusOf } = await setUp({ clock });
    start(refuseSmall);
    await createWidget('a');
    const stalled = async () => findCondition(await statusOf('a'), 'Stalled');
    expect(await eventually(stalled)).toMatchObject({
      status: 'True',
      reason: 'TooSmall',
      message: 'test: Raise spec.size',
      observedGeneration: 1,
    });
    await clock.advance(10_000);
    expect(runs).toHaveLength(1);
    await resize('a', 2);
    await eventually(async () => !(await stalled()));
  });

  test("a second controller of the kind does not fight over the first one's Stalled", async () => {
    const { start, createWidget, statusOf, relay } = await setUp();
    start(refuseSmall);
    start(undefined, { name: 'content' });
    await createWidget('a');
    await eventually(async () => findCondition(await statusOf('a'), 'Stalled'));
    await consistently(
      () => relay.writes(),
      (writes) => writes.length === 1,
      briefly,
    );
  });

  test('the status of a failed reconcile is written, once, while the retries go on', async () => {
    const { start, runs, createWidget, statusOf, relay } = await setUp();
    start((_widget, { status }) => {
      status.set({ type: 'Ready', status: 'False', reason: 'Broken', message: 'It will be tried again' });
      throw new Error('broken');
    });
    await createWidget('a');
    await eventually(async () => runs.length >= 3 && findCondition(await statusOf('a'), 'Ready'));
    expect(relay.writes()).toHaveLength(1);
  });

  test("a reconcile that raced another's status runs again, and both changes stay", async () => {
    const { start, runs, createWidget, statusOf, patchStatus } = await setUp();
    start(async (_widget, { status }) => {
      if (runs.length === 1) {
        await patchStatus('a', { conditions: [{ ...condition('Theirs'), lastTransitionTime: '' }] });
      }
      status.set(condition('Ours'));
    });
    await createWidget('a');
    const types = async () => (await statusOf('a')).conditions?.map(({ type }) => type);
    await eventually(types, (seen) => expect(seen).toEqual(['Theirs', 'Ours']));
  });
});

function condition(type) {
  return { type, status: 'True', reason: 'Done', message: '' };
}
