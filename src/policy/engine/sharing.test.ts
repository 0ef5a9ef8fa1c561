import { expect, test } from 'vitest';
import { mayBegin, mostWorkers } from './sharing.ts';

const idle = { isSuspect: false, running: 0, computing: 0, allRunning: 0, allFresh: 0 };

test.each([
  ['with nothing running', 1, {}, true],
  ['while every core is taken', 2, { allRunning: 2, allFresh: 2 }, false],
  ['beside others that have stalled', 2, { allRunning: 6 }, true],
  ['on the last core', 2, { running: 1, computing: 1, allRunning: 1 }, false],
  ['on a second of four cores', 4, { running: 1, computing: 1, allRunning: 1 }, true],
  ['while its own wait for the host', 2, { running: 2, allRunning: 2 }, true],
  ['while its own wait for the host, on a pool of one', 1, { running: 1, allRunning: 1 }, true],
  ['again, on a spare worker', 2, { running: 1, allRunning: 3 }, false],
  ['again, after one was killed', 4, { isSuspect: true, running: 1, allRunning: 1 }, false],
])('a program begins an evaluation %s, of %d: %j %s', (_when, size, load, expected) => {
  expect(mayBegin(size, { ...idle, ...load })).toBe(expected);
});

test.each([1, 2, 4])('in a pool of %d, four programs that hang in host calls leave a worker free', (size) => {
  let allRunning = 0;
  for (let program = 0; program < 4; program++) {
    for (let running = 0; mayBegin(size, { ...idle, running, allRunning }); running++) allRunning++;
  }
  expect(allRunning).toBeLessThan(mostWorkers(size, false));
});
