import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ManualClock } from '../testing/manual-clock.ts';
import { Queue } from './queue.ts';

function newQueue() {
  const clock = new ManualClock();
  return { clock, queue: new Queue(clock, () => {}) };
}

function takeAll(queue) {
  const keys = [];
  for (let next = queue.take(); next; next = queue.take()) {
    keys.push(next.key);
    queue.done(next.key);
  }
  return keys;
}

test('a key that is added many times waits once, in its first place', () => {
  const { queue } = newQueue();
  for (const key of ['a', 'b', 'a', 'a']) queue.add(key, 'edit');
  expect(queue.depth).toBe(2);
  expect(takeAll(queue)).toEqual(['a', 'b']);
});

test('a key that is added while it is with a worker comes back once, when that worker is done', () => {
  const { queue } = newQueue();
  queue.add('a', 'backlog');
  queue.take();
  queue.add('a', 'edit');
  queue.add('a', 'backlog');
  expect(queue.take()).toBeUndefined();
  queue.done('a');
  expect(queue.take()).toEqual({ key: 'a', priority: 'edit' });
  queue.done('a');
  expect(queue.take()).toBeUndefined();
});

test('edits go ahead of new objects and both ahead of the backlog, and a key is never demoted', () => {
  const { queue } = newQueue();
  queue.add('old', 'backlog');
  queue.add('promoted', 'backlog');
  queue.add('created', 'new');
  queue.add('promoted', 'edit');
  queue.add('promoted', 'backlog');
  expect(takeAll(queue)).toEqual(['promoted', 'created', 'old']);
});

test('endless edits and new objects do not starve the backlog', () => {
  const { queue } = newQueue();
  queue.add('old', 'backlog');
  const taken = Array.from({ length: 40 }, (_, turn) => {
    queue.add(`edit${turn}`, 'edit');
    queue.add(`new${turn}`, 'new');
    return queue.take().key;
  });
  expect(taken).toContain('old');
  expect(taken).toContain('new0');
});

test('of two delays the shorter holds, and the key comes once', async () => {
  const { queue, clock } = newQueue();
  for (const delay of [500, 100, 900]) queue.addAfter('a', delay);
  await clock.advance(99);
  expect(queue.depth).toBe(0);
  await clock.advance(1);
  expect(takeAll(queue)).toEqual(['a']);
  await clock.advance(1000);
  expect(queue.depth).toBe(0);
});

test('taking a key cancels its delay', async () => {
  const { queue, clock } = newQueue();
  queue.addAfter('a', 100);
  queue.add('a', 'edit');
  takeAll(queue);
  await clock.advance(100);
  expect(queue.depth).toBe(0);
});

test('in any order of calls, each added key is handed out again, only then, and to one worker at a time', () => {
  const step = fc.record({
    call: fc.constantFrom('add', 'take', 'done'),
    key: fc.constantFrom('a', 'b', 'c', 'd', 'e'),
    priority: fc.constantFrom('edit', 'new', 'backlog'),
  });
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const { queue } = newQueue();
    const [owed, busy] = [new Set(), new Set()];
    for (const { call, key, priority } of steps) {
      if (call === 'add') {
        queue.add(key, priority);
        owed.add(key);
      }
      if (call === 'done' && busy.delete(key)) queue.done(key);
      if (call !== 'take') continue;
      const available = [...owed].filter((other) => !busy.has(other));
      const taken = queue.take()?.key;
      expect(available.length > 0 ? available : [undefined]).toContain(taken);
      if (owed.delete(taken)) busy.add(taken);
    }
    for (const key of busy) queue.done(key);
    const rest = takeAll(queue);
    expect(rest).toHaveLength(owed.size);
    expect(new Set(rest)).toEqual(owed);
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});
