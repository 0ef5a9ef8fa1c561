import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { kindOf, loadConfig } from 'fleetkeel/kube';
import { withSandbox } from '../sandbox.js';
import { clusterObjects, installProvider, runProvider } from './provider.js';

const Machine = kindOf('cluster.x-k8s.io/v1beta2', 'Machine');
const LIMIT_MS = 1_800_000;
// Runs differ by about this much.
const TOLERANCE = 1.2;

/** Takes batches of clusters from their apply to their first Machine's bootstrap data, each beside those before it. */
export default async function benchmark(args) {
  const { values } = parseArgs({ args, options: { batches: { type: 'string', default: '20,200' } } });
  if (!/^[1-9]\d{0,3}(,[1-9]\d{0,3})+$/.test(values.batches)) {
    throw new Error('--batches takes two or more counts, such as 20,200');
  }

  await withSandbox(
    async (sandbox) => {
      const config = loadConfig({ path: join(sandbox.home, 'kubeconfig'), context: 'management' });
      const client = sandbox.connect(config);
      await installProvider(client);
      const done = new AbortController();
      const provider = runProvider(config, done.signal);
      try {
        // The first cluster pays for loading code and for starting watches.
        await createBatch(client, 'warm-up', 1);
        const perCluster = [];
        for (const [index, count] of values.batches.split(',').map(Number).entries()) {
          const alone = await createBatch(client, `single${index}`, 1);
          const seconds = await createBatch(client, `batch${index}`, count);
          perCluster.push(seconds / count);
          console.log(
            `${count} clusters: ${seconds.toFixed(1)} s, ${Math.round((1000 * seconds) / count)} ms each; one more before them: ${alone.toFixed(2)} s`,
          );
        }
        console.log(`One more after them: ${(await createBatch(client, 'last', 1)).toFixed(2)} s`);
        const { cpuSeconds, peakMiB } = await sandbox.usageOf('hub');
        console.log(
          `The hub used ${Math.round(cpuSeconds)} s of CPU, and peaked at ${Math.round(peakMiB)} MiB`,
        );
        const growth = perCluster.at(-1) / perCluster[0];
        console.log(
          `The time per cluster changed by a factor of ${growth.toFixed(2)}: the target is ${growth <= TOLERANCE ? 'met' : 'MISSED'}`,
        );
        if (growth > TOLERANCE) process.exitCode = 1;
      } finally {
        done.abort();
        await provider;
      }
    },
    ['--members=0'],
  );
}

/** Gives the seconds until the last of them has its bootstrap data. */
async function createBatch(client, prefix, count) {
  const waiting = new Set(Array.from({ length: count }, (_, index) => `${prefix}-${index}`));
  const objects = [...waiting].flatMap(clusterObjects);
  const events = client.watch(Machine, { signal: AbortSignal.timeout(LIMIT_MS) });
  let startedAt;
  let applying;
  for await (const event of events) {
    if (event.type === 'listed' && !applying) {
      startedAt = performance.now();
      applying = applyAll(client, objects);
      // Otherwise a refusal would show only at the time limit.
      applying.catch(() => client.close());
    }
    for (const { spec } of event.items ?? (event.type === 'changed' ? [event.object] : [])) {
      if (spec.bootstrap.dataSecretName) waiting.delete(spec.clusterName);
    }
    if (waiting.size === 0) break;
  }
  await applying;
  if (waiting.size > 0) {
    throw new Error(`${waiting.size} of ${count} clusters have no bootstrap data after ${LIMIT_MS / 1000} s`);
  }
  return (performance.now() - startedAt) / 1000;
}

async function applyAll(client, objects) {
  for (const object of objects) await client.apply(object);
}
