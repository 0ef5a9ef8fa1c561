import { expect, test } from 'vitest';
import { gate } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { ApiError } from '../kube/errors.ts';
import { ManualClock } from '../testing/manual-clock.ts';
import { TerminalError } from './errors.ts';
import { startLoop } from './loop.ts';

function setUp(act, options = {}) {
  const clock = new ManualClock(0);
  const { scope, logs } = openScope({ clock });
  const runs = [];
  const loop = startLoop(scope, {
    name: 'test',
    ...options,
    async reconcile(key, context) {
      runs.push({ key, at: clock.now(), failures: context.failures });
      await act(key, context);
    },
  });
  return { clock, scope, logs, loop, runs, keys: () => runs.map(({ key }) => key) };
}

const fail = (reason = new Error('broken')) => Promise.reject(reason);

test('no more keys run at a time than the concurrency allows, and never one key twice', async () => {
  const { opened, open } = gate();
  const { loop, clock, keys } = setUp(() => opened, { concurrency: 2 });
  loop.enqueue('a');
  await clock.advance(0);
  for (const key of ['a', 'a', 'b', 'c']) loop.enqueue(key);
  await clock.advance(0);
  expect(keys()).toEqual(['a', 'b']);
  open();
  await clock.advance(0);
  expect(keys()).toEqual(['a', 'b', 'c', 'a']);
});

test('a failing key is retried at doubling delays of up to 30 s', async () => {
  const { loop, clock, runs } = setUp(() => fail());
  loop.enqueue('a');
  await clock.advance(200_000);
  expect(runs.length).toBeGreaterThan(12);
  for (const [index, run] of runs.slice(1).entries()) {
    const longest = Math.min(50 * 2 ** index, 30_000);
    expect(run.at - runs[index].at).toBeLessThanOrEqual(longest);
    expect(run.at - runs[index].at).toBeGreaterThanOrEqual(longest * 0.8);
  }
});

test('a success resets the count of failures', async () => {
  const { loop, clock, runs } = setUp((_key, { failures }) => failures < 2 && fail());
  loop.enqueue('a');
  await clock.advance(1000);
  loop.enqueue('a');
  await clock.advance(0);
  expect(runs.map(({ failures }) => failures)).toEqual([0, 1, 2, 0]);
});

test('a key that asks to be requeued comes back after that delay, counted from its latest run', async () => {
  const { loop, clock, runs } = setUp((_key, { requeueAfter }) => requeueAfter(1000));
  loop.enqueue('a');
  await clock.advance(1400);
  loop.enqueue('a');
  await clock.advance(1500);
  expect(runs.map(({ at }) => at)).toEqual([0, 1000, 1400, 2400]);
});

test('a TerminalError is logged and not retried', async () => {
  const { loop, clock, runs, logs } = setUp(() => fail(new TerminalError('Bad', 'hopeless')));
  loop.enqueue('a');
  await clock.advance(100_000);
  expect(runs).toHaveLength(1);
  expect(logs).toMatchObject([{ controller: 'test', key: 'a', result: 'terminal', msg: 'hopeless' }]);
});

test('a conflict is retried quietly until it keeps happening', async () => {
  const { loop, clock, logs } = setUp(
    (_key, { failures }) => failures < 4 && fail(new ApiError('x', 409, {})),
  );
  loop.enqueue('a');
  await clock.advance(10_000);
  expect(logs).toMatchObject([{ result: 'conflict', failures: 4 }]);
});

test('nothing runs before the caches have synced', async () => {
  const { opened, open } = gate();
  const { loop, clock, keys } = setUp(() => {}, { waitFor: [{ synced: opened }] });
  loop.enqueue('a');
  await clock.advance(1000);
  expect(keys()).toEqual([]);
  open();
  await clock.advance(0);
  expect(keys()).toEqual(['a']);
});

test('a graceful stop finishes the running key and starts no other', async () => {
  const { opened, open } = gate();
  let finished = false;
  const { loop, clock, scope, keys } = setUp(() => opened.then(() => (finished = true)), { concurrency: 1 });
  loop.enqueue('a');
  loop.enqueue('b');
  await clock.advance(0);
  const stopped = scope.stop(5000).then(() => finished);
  await clock.advance(1000);
  open();
  expect(await stopped).toBe(true);
  expect(keys()).toEqual(['a']);
});

test('a draining loop takes the keys that the last tasks leave, long after it ran empty', async () => {
  const { loop, clock, scope, keys } = setUp(() => {}, { drain: true });
  const { opened, open } = gate();
  scope.child().spawn(() => opened.then(() => loop.enqueue('last')));
  const stopped = scope.stop(5000);
  await clock.advance(1000);
  open();
  await stopped;
  loop.enqueue('too late');
  await clock.advance(0);
  expect(keys()).toEqual(['last']);
});

test('a draining loop gives a key that waits for a retry one last try', async () => {
  const { loop, clock, scope, keys } = setUp(() => fail(), { drain: true });
  loop.enqueue('a');
  await clock.advance(0);
  await scope.stop(5000);
  await clock.advance(100_000);
  expect(keys()).toEqual(['a', 'a']);
});

test('caughtUp waits for the keys that were queued, and for a second turn that one had coming, but not for later ones', async () => {
  const gates = { a: [gate(), gate()], b: [gate()], late: [gate()] };
  const turns = { a: 0, b: 0, late: 0 };
  const { loop, clock } = setUp((key) => gates[key][turns[key]++].opened, { concurrency: 1 });
  await loop.caughtUp();
  loop.enqueue('a');
  await clock.advance(0);
  for (const key of ['a', 'b']) loop.enqueue(key);
  let isCaughtUp = false;
  const waiting = loop.caughtUp().then(() => (isCaughtUp = true));

  for (const { open } of [gates.a[0], gates.b[0]]) open();
  await clock.advance(0);
  loop.enqueue('late');
  expect(isCaughtUp).toBe(false);
  gates.a[1].open();
  await waiting;
  gates.late[0].open();
});
