// Times ConfigMaps from the fleet API to three members, beside the same copies written to the members directly.
// docs/benchmarks.md has the method and the figures.
import { once, EventEmitter } from 'node:events';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { PropagationPolicy, ResourceBinding } from 'fleetkeel/api';
import { ConfigMap, Namespace, typeMeta } from 'fleetkeel/kube';
import { eventually } from 'fleetkeel/testing';
import { countWrites, writesSince } from '../test/support/api-writes.js';
import { withSandbox } from './sandbox.js';

const IN_FLIGHT = 32;
const WARM_UP = 50;
const UPDATES = 100;
const MOST_WRITES_PER_COPY = 3;
const LIMIT_MS = 30 * 60_000;

const labels = { bench: 'dispatch' };
const configMap = (namespace, index, value = 'first') => ({
  ...typeMeta(ConfigMap),
  metadata: { namespace, name: `item-${index}`, labels },
  data: { value, padding: 'x'.repeat(100) },
});

export default async function benchmark(args) {
  const { values } = parseArgs({ args, options: { templates: { type: 'string', default: '1000' } } });
  const count = Number(values.templates);
  if (!Number.isInteger(count) || count < 1 || count > 100_000) {
    throw new Error('--templates takes a number from 1 to 100000');
  }
  console.error('Starting a sandbox');
  const results = await withSandbox((sandbox) => measure(sandbox, count));
  report(results);
  if (results.writesPerCopy > MOST_WRITES_PER_COPY) process.exitCode = 1;
}

async function measure({ fleet, members, usageOf }, count) {
  const direct = (object) => Promise.all(members.map((member) => member.apply(object)));
  const dispatched = (object) => fleet.apply(object);
  console.error('Warming up');
  await prepare(fleet, members, 'warm-direct', 'warm', 'direct', 'dispatched');
  await burst(members, 'warm-direct', WARM_UP, direct);
  await burst(members, 'warm', WARM_UP, dispatched, fleet);

  console.error(`Writing ${count * members.length} copies directly`);
  const baseline = await burst(members, 'direct', count, direct);

  console.error(`Dispatching ${count} templates`);
  const names = ['hub', 'fleet', 'etcd'];
  const [writesBefore, usageBefore] = [await countWrites(fleet), await Promise.all(names.map(usageOf))];
  const hub = await burst(members, 'dispatched', count, dispatched, fleet);
  const usage = await Promise.all(names.map(usageOf));
  const writes = writesSince(writesBefore, await untilQuiet(fleet));
  // The templates are the benchmark's own writes.
  delete writes['APPLY configmaps 201'];

  console.error(`Timing ${UPDATES} updates of each sort`);
  return {
    count,
    copies: count * members.length,
    baseline: { ...baseline, updates: await updates(members, 'warm-direct', direct) },
    hub: { ...hub, updates: await updates(members, 'warm', dispatched) },
    writes,
    writesPerCopy: Object.values(writes).reduce((sum, each) => sum + each, 0) / (count * members.length),
    cpuSeconds: usage.map(({ cpuSeconds }, index) => cpuSeconds - usageBefore[index].cpuSeconds),
    peakMiB: await Promise.all(['hub', 'fleet'].map(async (name) => (await usageOf(name)).peakMiB)),
  };
}

async function prepare(fleet, members, ...namespaces) {
  for (const name of namespaces) {
    await fleet.create({ ...typeMeta(Namespace), metadata: { name } });
    await fleet.create({
      ...typeMeta(PropagationPolicy),
      metadata: { namespace: name, name: 'all' },
      spec: { resourceSelectors: [typeMeta(ConfigMap)] },
    });
    for (const member of members) await eventually(() => member.find(Namespace, { name }));
  }
}

/** Seconds from the first write until watches on the members have shown every copy, and until every binding says so. */
async function burst(members, namespace, count, write, fleet) {
  const isApplied = ({ status }) =>
    status?.conditions?.some(({ type, status: holds }) => type === 'FullyApplied' && holds === 'True');
  const watches = await Promise.all(
    members.map((member) => watch(member, ConfigMap, { namespace, labels: { matchLabels: labels } })),
  );
  const bindings = fleet && (await watch(fleet, ResourceBinding, { namespace }));
  const startedAt = performance.now();
  const elapsed = () => (performance.now() - startedAt) / 1000;
  const delivered = Promise.all(watches.map((each) => each.until(count, () => true))).then(elapsed);
  const settled = bindings?.until(count, isApplied).then(elapsed);

  let next = 0;
  const writers = Array.from({ length: IN_FLIGHT }, async () => {
    while (next < count) await write(configMap(namespace, next++));
  });
  const [deliveredSeconds, settledSeconds] = await Promise.all([delivered, settled, ...writers]);
  for (const each of [...watches, bindings]) each?.stop();
  return { deliveredSeconds, settledSeconds };
}

/** Milliseconds from sending one update until watches show it on every member, one at a time with a rest between. */
async function updates(members, namespace, write) {
  const watches = await Promise.all(members.map((member) => watch(member, ConfigMap, { namespace })));
  const times = [];
  for (let round = 0; round < UPDATES; round++) {
    const value = `update-${round}`;
    const startedAt = performance.now();
    const arrived = Promise.all(watches.map((each) => each.until(1, ({ data }) => data.value === value)));
    await Promise.all([
      write(configMap(namespace, round % WARM_UP, value)),
      arrived.then(() => times.push(performance.now() - startedAt)),
    ]);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  for (const each of watches) each.stop();
  const sorted = times.toSorted((left, right) => left - right);
  return { p50: sorted[Math.ceil(UPDATES * 0.5) - 1], p99: sorted[Math.ceil(UPDATES * 0.99) - 1] };
}

/** An open watch, whose `until` resolves when that many distinct objects have passed a test. */
async function watch(client, kind, options) {
  const events = new EventEmitter();
  const stopped = new AbortController();
  async function follow() {
    for await (const event of client.watch(kind, { ...options, signal: stopped.signal })) {
      if (event.type === 'alive') events.emit('open');
      for (const object of event.items ?? [event.object ?? []].flat()) events.emit('object', object);
    }
  }
  follow().catch((error) => events.emit('error', error));
  await once(events, 'open');
  const until = (count, passes) =>
    new Promise((resolve, reject) => {
      const seen = new Set();
      const limit = setTimeout(
        () => reject(new Error(`${client.name} showed ${seen.size} of ${count} objects`)),
        LIMIT_MS,
      ).unref();
      events.on('object', function look(object) {
        if (!passes(object) || seen.add(object.metadata.name).size < count) return;
        clearTimeout(limit);
        events.off('object', look);
        resolve();
      });
    });
  return { until, stop: () => stopped.abort() };
}

/** The server's write counts once two seconds have added none, so that late statuses and events are counted. */
async function untilQuiet(fleet) {
  let last = {};
  const isQuiet = (counts) => {
    const quiet = Object.keys(writesSince(last, counts)).length === 0;
    last = counts;
    return quiet;
  };
  return eventually(() => countWrites(fleet), isQuiet, { intervalMs: 2000, timeoutMs: LIMIT_MS });
}

function report({ count, copies, baseline, hub, writes, writesPerCopy, cpuSeconds, peakMiB }) {
  const compared = (name, direct, ours, unit) => [
    name,
    `${direct.toFixed(1)} ${unit}`,
    `${ours.toFixed(1)} ${unit}`,
    `${(ours / direct).toFixed(1)} times`,
  ];
  const rows = [
    ['', 'direct', 'Fleetkeel', ''],
    compared(`all ${copies} copies exist`, baseline.deliveredSeconds, hub.deliveredSeconds, 's'),
    compared('status has settled', baseline.deliveredSeconds, hub.settledSeconds, 's'),
    compared('one update when idle, p50', baseline.updates.p50, hub.updates.p50, 'ms'),
    compared('one update when idle, p99', baseline.updates.p99, hub.updates.p99, 'ms'),
    [
      'hub writes per copy',
      '',
      writesPerCopy.toFixed(2),
      `${writesPerCopy > MOST_WRITES_PER_COPY ? 'OVER' : 'within'} the limit of ${MOST_WRITES_PER_COPY}`,
    ],
    ...Object.entries(writes).map(([what, times]) => [`  ${what}`, '', String(times), '']),
    ['peak memory: hub / fleet API', '', `${peakMiB.map(Math.round).join(' / ')} MiB`, ''],
    ['CPU: hub / fleet API / etcd', '', `${cpuSeconds.map(Math.round).join(' / ')} s`, ''],
  ];
  console.log(
    `${count} ConfigMaps to 3 members; ${availableParallelism()} cores, ${cpus()[0]?.model}, Node ${process.versions.node}\n`,
  );
  for (const [name, direct, ours, note] of rows) {
    console.log(`${name.padEnd(40)}${direct.padStart(10)}${ours.padStart(18)}   ${note}`.trimEnd());
  }
}
