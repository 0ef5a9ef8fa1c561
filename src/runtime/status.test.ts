import { expect, test } from 'vitest';
import { admin, newNamespace, Widget } from '../../test/support/runtime-cluster.ts';
import { gate, startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { keyOf } from '../kube/index.ts';
import { eventually } from '../testing/index.ts';
import { Connection } from './connection.ts';
import { startLoop } from './loop.ts';
import { StatusWriter } from './status.ts';

async function setUp() {
  const space = await newNamespace();
  await space.createWidget('a');
  const relay = await startRelay();
  const { scope, logs } = openScope();
  const cluster = new Connection(scope, relay.config);
  const informer = cluster.informer(Widget, { namespace: space.namespace });
  await eventually(relay.openWatches);
  const outdated = [];
  const writer = new StatusWriter(scope, 'test', cluster.client, informer, (object) => outdated.push(object));
  const key = keyOf(space.at('a'));
  return {
    ...space,
    scope,
    logs,
    relay,
    writer,
    outdated,
    cached: () => informer.get(key),
    assign: (fields) => writer.update(informer.get(key), (status) => status.assign(fields)),
    flush: () => writer.flush(key),
    stored: () => space.statusOf('a'),
  };
}

test('a draft is written once, and one that changes nothing is not written', async () => {
  const { assign, flush, stored, relay } = await setUp();
  await assign({ size: 1 });
  await flush();
  await assign({ size: 1, note: undefined });
  await flush();
  expect(await stored()).toEqual({ size: 1 });
  expect(relay.writes()).toHaveLength(1);
});

test('a draft keeps the fields that it does not mention, and removes an undefined one', async () => {
  const { assign, flush, stored, patchStatus, cached } = await setUp();
  await patchStatus('a', { note: 'theirs', size: 5 });
  await eventually(() => cached().status);
  await assign({ size: undefined });
  await flush();
  expect(await stored()).toEqual({ note: 'theirs' });
});

test.each(['request', 'answer'])(
  'drafts made while a write waits for its %s build on it, and become one write',
  async (stage) => {
    const { assign, flush, stored, relay, outdated, cached } = await setUp();
    const held = relay.hold(/^PATCH/, stage);
    await assign({ note: 'first' });
    await eventually(() => held.count && (stage === 'request' || cached().status));
    for (const size of [1, 2, 3]) await assign({ size });
    held.release();
    await flush();
    expect(await stored()).toEqual({ note: 'first', size: 3 });
    expect(relay.writes()).toHaveLength(2);
    expect(outdated).toEqual([]);
  },
);

test('a draft that goes back to the old status undoes the write under way', async () => {
  const { assign, flush, stored, relay } = await setUp();
  const held = relay.hold(/^PATCH/);
  await assign({ size: 1 });
  await eventually(() => held.count);
  await assign({ size: undefined });
  held.release();
  await flush();
  expect(await stored()).toEqual({});
});

test('a caller that read its object before our last write still drafts from the latest status', async () => {
  const { assign, flush, stored, writer, cached } = await setUp();
  const stale = cached();
  await assign({ size: 1 });
  await flush();
  await writer.update(stale, (status) => status.assign({ size: undefined }));
  await flush();
  expect(await stored()).toEqual({});
});

test('a draft is dropped and reported if another wrote the status while it was open', async () => {
  const { writer, cached, patchStatus, stored, outdated, relay } = await setUp();
  await writer.update(cached(), async (status) => {
    status.assign({ note: 'ours' });
    await patchStatus('a', { note: 'theirs' });
    await eventually(() => cached().status);
  });
  await eventually(() => outdated.length);
  expect(await stored()).toEqual({ note: 'theirs' });
  expect(relay.writes()).toEqual([]);
});

test("another's write that the cache has not seen yet is not overwritten either", async () => {
  const { assign, patchStatus, stored, outdated, relay } = await setUp();
  const resume = relay.pauseWatches();
  await patchStatus('a', { note: 'theirs' });
  await assign({ note: 'ours' });
  await eventually(() => relay.writes().length >= 2);
  resume();
  await eventually(() => outdated.length);
  expect(await stored()).toEqual({ note: 'theirs' });
});

test('another who undoes our write while the next draft is open is noticed', async () => {
  const { assign, flush, writer, cached, patchStatus, stored, outdated } = await setUp();
  await assign({ size: 1 });
  await writer.update(cached(), async (status) => {
    await flush();
    await patchStatus('a', { size: null });
    await eventually(() => cached().status?.size === undefined);
    status.assign({ note: 'ours' });
  });
  await eventually(() => outdated.length);
  expect(await stored()).toEqual({});
});

test('of two drafts open at once, the later is reported rather than written over the earlier', async () => {
  const { assign, flush, writer, cached, stored, outdated } = await setUp();
  await writer.update(cached(), async (status) => {
    await assign({ size: 1 });
    status.assign({ note: 'slow' });
  });
  await flush();
  expect(await stored()).toEqual({ size: 1 });
  expect(outdated).toHaveLength(1);
});

test('an edit of the spec only delays a write', async () => {
  const { assign, resize, stored, outdated, relay } = await setUp();
  const held = relay.hold(/^PATCH/);
  await assign({ size: 1 });
  await resize('a', 2);
  held.release();
  await eventually(stored, ({ size }) => size === 1);
  expect(outdated).toEqual([]);
});

test('a draft does not reach a new object of the same name', async () => {
  const { writer, cached, flush, createWidget, at, stored } = await setUp();
  await writer.update(cached(), async (status) => {
    status.assign({ note: 'for the old one' });
    await admin.delete(Widget, at('a'));
    const { metadata } = await createWidget('a');
    await eventually(() => cached()?.metadata.uid === metadata.uid);
  });
  await flush();
  expect(await stored()).toEqual({});
});

test('an invalid status is logged once and forgotten, and a valid draft behind it is still written', async () => {
  const { assign, stored, relay, logs } = await setUp();
  const held = relay.hold(/^PATCH/);
  await assign({ size: -1 });
  await eventually(() => held.count);
  await assign({ size: 1 });
  held.release();
  await eventually(stored, ({ size }) => size === 1);
  expect(logs.map(({ msg }) => msg)).toEqual([expect.stringContaining('status.size')]);
});

test('a later draft does not start from a status that was refused', async () => {
  const { assign, flush, stored, logs } = await setUp();
  await assign({ size: -1 });
  await eventually(() => logs.length);
  await assign({ note: 'fine' });
  await flush();
  expect(await stored()).toEqual({ note: 'fine' });
});

test('a write that fails is retried', async () => {
  const { assign, stored, relay, logs } = await setUp();
  const mend = relay.answer(/^PATCH/, 500, {});
  await assign({ size: 1 });
  await eventually(() => logs.length);
  mend();
  await eventually(stored, ({ size }) => size === 1);
});

/** A plain loop whose only reconcile ends after the shutdown has begun and `meanwhile` has happened. */
async function lastReconcile({ scope, assign }, meanwhile) {
  const [started, finish] = [gate(), gate()];
  async function reconcile() {
    started.open();
    await finish.opened;
    await assign({ note: 'last words' });
  }
  startLoop(scope, { name: 'plain', reconcile }).enqueue('a');
  await started.opened;
  const stopped = scope.stop(30_000);
  await meanwhile();
  finish.open();
  await stopped;
}

test('a status left by the last reconcile of a graceful shutdown is written', async () => {
  const context = await setUp();
  await lastReconcile(context, context.stored);
  expect(await context.stored()).toEqual({ note: 'last words' });
});

test('it is written even if the spec was edited after the watch had ended', async () => {
  const context = await setUp();
  await lastReconcile(context, () => context.resize('a', 2));
  expect(await context.stored()).toEqual({ note: 'last words' });
});

test('it is not written over a status that another wrote after the watch had ended', async () => {
  const context = await setUp();
  await lastReconcile(context, () => context.patchStatus('a', { note: 'theirs' }));
  expect(await context.stored()).toEqual({ note: 'theirs' });
});
