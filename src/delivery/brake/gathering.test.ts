import { expect, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { Gathering } from './gathering.ts';

function setUp() {
  const clock = new ManualClock(0);
  const gathering = new Gathering(clock);
  return { clock, gathering, ask: (identity) => gathering.set(identity, [{ identity, member: 'a' }]) };
}

test('a batch is due after 2 s without a new removal, which asking again for the same one is not', async () => {
  const { clock, gathering, ask } = setUp();
  ask('first');
  await clock.advance(1500);
  ask('second');
  await clock.advance(1500);
  ask('second');
  expect(gathering.dueAt).toBe(3500);
});

test('a steady stream is judged after 10 s, and a batch that is withdrawn never is', async () => {
  const { clock, gathering, ask } = setUp();
  for (let second = 0; second < 10; second++) {
    ask(`template-${second}`);
    await clock.advance(1000);
  }
  expect(gathering.dueAt).toBe(10_000);
  for (const { identity } of gathering.batch()) gathering.set(identity, []);
  expect(gathering.dueAt).toBeUndefined();
});
