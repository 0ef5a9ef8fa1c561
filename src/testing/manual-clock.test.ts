import { expect, test } from 'vitest';
import { pause } from '../kube/clock.ts';
import { ManualClock } from './manual-clock.ts';

test('timers fire in order, each at its own time, unless cancelled or not yet due', async () => {
  const clock = new ManualClock(0);
  const fired = [];
  const set = (delay) => clock.after(delay, () => fired.push(clock.now()));
  for (const delay of [30, 10, 51]) set(delay);
  set(20)();
  await clock.advance(50);
  expect([fired, clock.now()]).toEqual([[10, 30], 50]);
});

test('one advance carries a chain of awaited delays to its end', async () => {
  const clock = new ManualClock(0);
  const chain = pause(clock, 10)
    .then(() => pause(clock, 10))
    .then(() => clock.now());
  await clock.advance(100);
  expect(await chain).toBe(20);
});
