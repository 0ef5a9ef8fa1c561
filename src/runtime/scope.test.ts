import { once } from 'node:events';
import { expect, test } from 'vitest';
import { gate } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { ManualClock } from '../testing/manual-clock.ts';

test('a stop aborts the signal, waits for tasks, then cleans up in reverse order and once', async () => {
  const { scope } = openScope();
  const steps = [];
  scope.defer(() => steps.push('first deferred'));
  scope.defer(() => steps.push('second deferred'));
  scope.spawn(async (signal) => {
    await once(signal, 'abort');
    steps.push('task');
  });
  await Promise.all([scope.stop(60_000), scope.stop(60_000)]);
  expect(steps).toEqual(['task', 'second deferred', 'first deferred']);
});

test('a task that throws is a failure, unless the scope is stopping', async () => {
  const { scope, failures } = openScope();
  scope.spawn(() => Promise.reject(new Error('early')));
  scope.spawn((signal) => once(signal, 'abort').then(() => Promise.reject(new Error('late'))));
  await new ManualClock().advance(0);
  await scope.stop(60_000);
  expect(failures.map(({ message }) => message)).toEqual(['early']);
});

test('a task that ignores its signal delays a stop only by the grace period and a second', async () => {
  const clock = new ManualClock();
  const { scope } = openScope({ clock });
  const { opened, open } = gate();
  const steps = [];
  scope.spawn(() => opened);
  scope.defer(() => steps.push('cleaned'));
  const stopped = scope.stop(5000).then(() => steps.push('stopped'));
  await clock.advance(4999);
  expect(steps).toEqual([]);
  await clock.advance(1001);
  await stopped;
  expect(steps).toEqual(['cleaned', 'stopped']);
  open();
});

test('what such a task sets up after the stop is cleaned up at once', async () => {
  const clock = new ManualClock();
  const { scope, problems } = openScope({ clock });
  const { opened, open } = gate();
  scope.spawn(() => opened);
  await Promise.all([scope.stop(), clock.advance(1000)]);
  scope.check('ready', () => 'left over');
  scope.child().check('ready', () => 'left over in a child');
  expect(problems('ready')).toEqual([]);
  open();
});

test("an idle child stays open for as long as its parent's tasks may use it", async () => {
  const clock = new ManualClock();
  const { scope } = openScope({ clock });
  const { opened, open } = gate();
  const child = scope.child();
  let closed = false;
  child.defer(() => (closed = true));
  scope.spawn(() => opened);
  const stopped = scope.stop(5000);
  await clock.advance(1000);
  expect([child.signal.aborted, closed]).toEqual([true, false]);
  open();
  await stopped;
  expect(closed).toBe(true);
});

test('a child stops by itself without its parent or its siblings', async () => {
  const { scope, problems } = openScope();
  const [child, sibling] = [scope.child(), scope.child()];
  child.check('live', () => 'child');
  sibling.check('live', () => 'sibling');
  await child.stop();
  expect([scope.signal.aborted, sibling.signal.aborted]).toEqual([false, false]);
  expect(problems('live')).toEqual(['sibling']);
});
