import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';

// Replaces cached objects without end, as a burst does, and prints the largest young generation it saw, in MiB.
const CHURN = `
  import { setImmediate as turn } from 'node:timers/promises';
  import { getHeapSpaceStatistics } from 'node:v8';
  import { keepHeapSmall } from '${new URL('../../dist/cli/heap.js', import.meta.url).href}';
  keepHeapSmall();
  const cache = [];
  let young = 0;
  for (let count = 0; count < 1_000_000; count++) {
    cache[count % 100_000] = { name: 'item-' + count, data: new Array(20).fill(count) };
    if (count % 1000 > 0) continue;
    await turn();
    young = Math.max(young, getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size);
  }
  console.log(young / 2 ** 20);
`;

const nodes = [process.execPath, ...(process.env.FLEETKEEL_TEST_NODES?.split(delimiter) ?? [])];

async function youngGenerationOf(node, ...flags) {
  const { stdout, stderr } = await promisify(execFile)(node, [...flags, '--input-type=module', '-e', CHURN]);
  // V8 complains here of a flag that it no longer has.
  expect(stderr).toBe('');
  return Number(stdout);
}

describe.each(nodes)('on %s', (node) => {
  it('lets the young generation grow to a working size, and no further', async () => {
    const size = await youngGenerationOf(node);
    expect(size).toBeGreaterThanOrEqual(12);
    expect(size).toBeLessThan(24);
  });

  it('leaves it to a user who has set its size', async () => {
    expect(await youngGenerationOf(node, '--max-semi-space-size=16')).toBeGreaterThan(24);
  });
});
