import { PropagationPolicy } from 'fleetkeel/api';
import { ConfigMap, Namespace, typeMeta } from 'fleetkeel/kube';
import { eventually } from 'fleetkeel/testing';
import { sum } from '../usage.js';
import { burst, editor, updates, UPDATES, WARM_UP } from './workload.js';
import { countHubWrites } from './writes.js';

/** The namespace of the burst's templates. */
export const DISPATCHED = 'dispatched';

const namespaceNamed = (name) => ({ ...typeMeta(Namespace), metadata: { name } });

export const throughHub = (api, members) => ({ api, members, write: (object) => api.apply(object) });

/** The workload, written straight to every member. */
export async function measureDirect({ members }, count) {
  const route = { members, write: (object) => Promise.all(members.map((member) => member.apply(object))) };
  console.error(`Writing ${count * members.length} copies directly`);
  for (const name of ['warm-direct', 'direct']) await route.write(namespaceNamed(name));
  await burst(route, 'warm-direct', WARM_UP);
  const { deliveredSeconds } = await burst(route, 'direct', count);
  return { deliveredSeconds, updates: await updates(route, 'warm-direct') };
}

/** The workload through a hub, given as a client of its API and the names of its API server and its own processes. */
export async function measureHub(sandbox, { api, apiServer, processes }, count) {
  const route = throughHub(api, sandbox.members);
  const usage = (names, field) =>
    Promise.all(names.map(async (name) => (await sandbox.usageOf(name))[field])).then(sum);
  const cpu = () =>
    Promise.all([processes, [apiServer], ['etcd']].map((names) => usage(names, 'cpuSeconds')));

  console.error('Warming up');
  for (const name of ['warm', DISPATCHED]) await dispatchEverythingIn(name, route);
  const warmUpWrites = await countHubWrites(api);
  await burst(route, 'warm', WARM_UP);
  await warmUpWrites();

  console.error(`Dispatching ${count} templates`);
  const edits = await editor(route, 'warm');
  const [burstWrites, cpuBefore] = [await countHubWrites(api), await cpu()];
  const { atHalfway, ...times } = await burst(route, DISPATCHED, count, () => edits.time(0, 'in the burst'));
  const cpuSeconds = (await cpu()).map((seconds, index) => seconds - cpuBefore[index]);
  const writes = await burstWrites();
  edits.stop();

  console.error(`Timing ${UPDATES} updates`);
  return {
    ...times,
    editInBurstMs: atHalfway,
    updates: await updates(route, 'warm'),
    writes,
    writesPerCopy: sum(Object.values(writes)) / (count * route.members.length),
    cpuSeconds,
    peakMiB: await usage(processes, 'peakMiB'),
    apiServerPeakMiB: await usage([apiServer], 'peakMiB'),
  };
}

async function dispatchEverythingIn(name, { api, members }) {
  await api.create(namespaceNamed(name));
  await api.create({
    ...typeMeta(PropagationPolicy),
    metadata: { namespace: name, name: 'all' },
    spec: { resourceSelectors: [typeMeta(ConfigMap)], placement: {} },
  });
  for (const member of members) {
    await eventually(() => member.find(Namespace, { name }), undefined, { timeoutMs: 120_000 });
  }
}
