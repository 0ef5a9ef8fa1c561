import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { mapAtMost } from './at-most.ts';

test('every item is run, never more at once than asked, and the first failure is thrown at the end', async () => {
  const done = [];
  let [running, most] = [0, 0];
  const all = mapAtMost(3, [...Array(10).keys()], async (item) => {
    most = Math.max(most, ++running);
    await nextTurn();
    running--;
    done.push(item);
    if (item % 4 === 1) throw new Error(`item ${item}`);
  });
  await expect(all).rejects.toThrow('item 1');
  expect(done).toHaveLength(10);
  expect(most).toBe(3);
});
