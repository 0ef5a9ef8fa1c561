import { eventually } from 'fleetkeel/testing';
import { countWrites, writesSince } from '../../test/support/api-writes.js';
import { LIMIT_MS } from './watch.js';

/**
 * Starts to count a hub's writes to its API. The function that this gives waits until two seconds have added none,
 * so that late statuses and events are counted, and gives them by verb, resource and code.
 */
export async function countHubWrites(api) {
  const before = await countWrites(api);
  const read = async () => hubsOwn(writesSince(before, await countWrites(api)));
  let last;
  const isQuiet = (writes) => {
    const quiet = last !== undefined && Object.keys(writesSince(last, writes)).length === 0;
    last = writes;
    return quiet;
  };
  return () => eventually(read, isQuiet, { intervalMs: 2000, timeoutMs: LIMIT_MS });
}

/** The templates are the benchmark's own writes, and a token or access review is a POST that stores nothing. */
function hubsOwn(writes) {
  return Object.fromEntries(
    Object.entries(writes).filter(([what]) => !/^APPLY configmaps |reviews /.test(what)),
  );
}
