import assert from 'node:assert/strict';
import { expect, onTestFinished, test, vi } from 'vitest';
import { consistently, eventually } from './eventually.ts';

const quickly = { timeoutMs: 20, intervalMs: 1 };

/** Reads the values in turn, and the last one for ever. An error among them is thrown. */
function reading(...values) {
  return () => {
    const value = values.length > 1 ? values.shift() : values[0];
    if (value instanceof Error) throw value;
    return value;
  };
}

test('eventually reads on through errors and falsy values, and gives the first truthy one', async () => {
  expect(await eventually(reading(new Error('not yet'), undefined, 0, 'here'))).toBe('here');
});

test('a check may be a predicate or an assertion', async () => {
  expect(await eventually(reading(1, 2, 3), (value) => value === 2)).toBe(2);
  expect(await eventually(reading(1, 2, 3), async (value) => assert.equal(value, 3))).toBe(3);
});

test('a check that returns zero or null has not passed', async () => {
  expect(await eventually(reading([], ['a']), (list) => list.length)).toEqual(['a']);
  expect(await eventually(reading('a', 'b'), (text) => /b/.exec(text))).toBe('b');
});

test('the failure of eventually shows the last value, however deep', async () => {
  await expect(eventually(reading({ a: { b: { c: { ready: 0 } } } }), () => false, quickly)).rejects.toThrow(
    /^Still not so after 20 ms\nLast value: \{.*ready: 0/s,
  );
});

test("it also shows the assertion's message, and keeps it as its cause", async () => {
  const cause = new Error('too few');
  await expect(eventually(reading(1), () => Promise.reject(cause), quickly)).rejects.toMatchObject({
    message: 'Still not so after 20 ms: too few\nLast value: 1',
    cause,
  });
});

test('it says so if nothing could be read', async () => {
  await expect(eventually(reading(new Error('refused')), undefined, quickly)).rejects.toThrow(
    'Still not so after 20 ms: refused\nNo value was read.',
  );
});

test('a read that hangs fails the wait instead of hanging it', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const failure = eventually(() => new Promise(() => {})).catch(({ message }) => message);
  await vi.advanceTimersByTimeAsync(35_000);
  expect(await failure).toContain('The last attempt never finished');
});

test('consistently gives the last value if the check held throughout', async () => {
  expect(await consistently(reading('steady'), undefined, quickly)).toBe('steady');
});

test('consistently fails at the first value that does not pass, and shows it', async () => {
  const waiting = consistently(reading(1, 1, 2, 1), (value) => value === 1, {
    timeoutMs: 60_000,
    intervalMs: 1,
  });
  await expect(waiting).rejects.toThrow(/^No longer so after \d+ ms\nLast value: 2$/);
});

test('when a read throws, consistently shows the value before it', async () => {
  const waiting = consistently(reading('fine', new Error('gone')), undefined, { timeoutMs: 60_000 });
  await expect(waiting).rejects.toThrow(/: gone\nLast value: 'fine'$/);
});
