// Measures the policy server beside ValidatingAdmissionPolicy and, given its folder, beside Pepr.
// docs/benchmarks.md has the method and the figures.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import buildModules from '../../test/support/policy-modules.js';
import { countOf } from '../flags.js';
import { measureAdmission } from './admission.js';
import { measureLoad, percentile } from './load.js';
import { report } from './report.js';
import { withRig } from './rig.js';
import { CEL, LOOPING, manyPolicies, podOf, reviewOf, WAPC } from './workload.js';

const FLAGS = {
  pepr: { type: 'string' },
  module: { type: 'string' },
  settings: { type: 'string', default: '{}' },
  rate: { type: 'string', default: '300' },
  seconds: { type: 'string', default: '8' },
  runs: { type: 'string', default: '3' },
};
const RULE = ['/validate/rule'];
const LOOPING_CALLERS = 4;
const body = reviewOf(podOf());

export default async function benchmark(args) {
  const { values } = parseArgs({ args, options: FLAGS });
  const load = { rate: countOf(values, 'rate', 5000), seconds: countOf(values, 'seconds', 120) };
  const runs = countOf(values, 'runs', 20);
  const given = values.module && { path: resolve(values.module), settings: JSON.parse(values.settings) };
  await buildModules();

  await withRig(async (rig) => {
    const servers = {
      CEL: await rig.startFleetkeel({ rule: CEL, looping: LOOPING }),
      waPC: await rig.startFleetkeel({ rule: WAPC }),
      ...(values.pepr && { Pepr: await rig.startPepr(values.pepr) }),
    };
    for (const [name, { caller }] of Object.entries(servers)) {
      const { text } = await caller.post(RULE[0], reviewOf(podOf({ privileged: true })));
      if (!text.includes('"allowed":false')) throw new Error(`${name} admits a privileged pod`);
    }
    const urls = Object.entries(servers).map(([name, { port }]) => [
      name,
      `https://127.0.0.1:${port}${RULE[0]}`,
    ]);
    if (given) {
      servers['given module'] = await rig.startFleetkeel({
        rule: { module: `file://${given.path}`, settings: given.settings },
      });
    }

    console.error('Warming up');
    for (const server of Object.values(servers)) await warmUp(server);
    const samples = Object.fromEntries(Object.keys(servers).map((name) => [name, []]));
    // In turns, so that a change in the machine's load falls on all alike.
    for (let run = 1; run <= runs; run++) {
      console.error(`Run ${run} of ${runs}`);
      for (const [name, server] of Object.entries(servers)) {
        samples[name].push(await measureLoad(server, RULE, body, load));
      }
    }
    const speed = Object.fromEntries(Object.entries(samples).map(([name, each]) => [name, mediansOf(each)]));

    console.error('Through an API server');
    const admission = await measureAdmission(rig, Object.fromEntries(urls), 100 * load.seconds);
    console.error('Beside a policy that loops');
    const isolation = await measureIsolation(servers.CEL, load, runs);
    for (const server of Object.values(servers)) await server.stop();

    console.error('With 50 policies');
    const memory = {
      waPC: await measureMemory(rig, undefined, load),
      ...(given && { 'given module': await measureMemory(rig, given, load) }),
    };
    report({ speed, admission, isolation, memory });
  });
}

/** Until V8 has optimised what it will. */
async function warmUp({ caller }) {
  for (let index = 0; index < 15_000; index++) await caller.post(RULE[0], body);
}

function mediansOf(samples) {
  return Object.fromEntries(
    Object.keys(samples[0]).map((key) => [
      key,
      percentile(
        samples.map((sample) => sample[key]),
        0.5,
      ),
    ]),
  );
}

async function measureIsolation(server, load, runs) {
  const [alone, beside] = [[], []];
  for (let run = 0; run < runs; run++) {
    alone.push(await measureLoad(server, RULE, body, load));
    const over = new AbortController();
    const callers = Array.from({ length: LOOPING_CALLERS }, async () => {
      while (!over.signal.aborted) {
        await Promise.all([server.caller.post('/validate/looping', body), sleep(100)]);
      }
    });
    beside.push(await measureLoad(server, RULE, body, load).finally(() => over.abort()));
    await Promise.all(callers);
  }
  return { alone: mediansOf(alone), beside: mediansOf(beside), first: beside[0] };
}

async function measureMemory(rig, given, load) {
  const policies = await manyPolicies(50, rig.folder, given);
  const server = await rig.startFleetkeel(policies);
  const paths = Object.keys(policies).map((id) => `/validate/${id}`);
  return (await measureLoad(server, paths, body, { ...load, seconds: 2 * load.seconds }).finally(server.stop))
    .peakMiB;
}
