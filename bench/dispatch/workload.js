// What is written, and how it is timed. A route is a way to get an object to the members: `{ members, write }`,
// and `api` if there is a hub on it.
import { setTimeout as rest } from 'node:timers/promises';
import { ResourceBinding } from 'fleetkeel/api';
import { ConfigMap, typeMeta } from 'fleetkeel/kube';
import { watch, watchEach } from './watch.js';

export const WARM_UP = 50;
export const UPDATES = 100;
const IN_FLIGHT = 32;

const labels = { bench: 'dispatch' };
const selected = (namespace) => ({ namespace, labels: { matchLabels: labels } });

export const configMap = (namespace, index, value = 'first') => ({
  ...typeMeta(ConfigMap),
  metadata: { namespace, name: `item-${index}`, labels },
  data: { value, padding: 'x'.repeat(100) },
});

/** Calls `write` with each index below `count`, a fixed number at a time. */
export async function writeMany(count, write) {
  let next = 0;
  const writers = Array.from({ length: IN_FLIGHT }, async () => {
    while (next < count) await write(next++);
  });
  await Promise.all(writers);
}

/**
 * Seconds from the first write until watches on the members have shown every copy, and until every binding says so.
 * `halfway` is called when half of the copies exist, and what it gives is passed on.
 */
export async function burst({ members, write, api }, namespace, count, halfway) {
  const isApplied = ({ status }) =>
    status?.conditions?.some(({ type, status: holds }) => type === 'FullyApplied' && holds === 'True');
  const copies = await watchEach(members, ConfigMap, selected(namespace));
  const bindings = api && (await watch(api, ResourceBinding, { namespace }));
  const startedAt = performance.now();
  const elapsed = () => (performance.now() - startedAt) / 1000;
  const [deliveredSeconds, settledSeconds, atHalfway] = await Promise.all([
    copies.until(count).then(elapsed),
    bindings?.until(count, isApplied).then(elapsed),
    copies.until(Math.ceil(count / 2)).then(halfway),
    writeMany(count, (index) => write(configMap(namespace, index))),
  ]);
  copies.stop();
  bindings?.stop();
  return { deliveredSeconds, settledSeconds, atHalfway };
}

/** Opens watches on a namespace. Its `time` gives the milliseconds from sending one edit until every member shows it. */
export async function editor({ members, write }, namespace) {
  const copies = await watchEach(members, ConfigMap, selected(namespace));
  async function time(index, value) {
    const startedAt = performance.now();
    const [arrivedAt] = await Promise.all([
      copies.until(1, ({ data }) => data.value === value).then(() => performance.now()),
      write(configMap(namespace, index, value)),
    ]);
    return arrivedAt - startedAt;
  }
  return { time, stop: () => copies.stop() };
}

/** Percentiles of edits to the warm-up's objects, one at a time with a rest between. */
export async function updates(route, namespace) {
  const edits = await editor(route, namespace);
  const times = [];
  for (let round = 0; round < UPDATES; round++) {
    times.push(await edits.time(round % WARM_UP, `update-${round}`));
    await rest(100);
  }
  edits.stop();
  const sorted = times.toSorted((left, right) => left - right);
  return { p50: sorted[Math.ceil(UPDATES * 0.5) - 1], p99: sorted[Math.ceil(UPDATES * 0.99) - 1] };
}
