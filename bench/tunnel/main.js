// Measures the tunnel beside a direct connection and, given its binaries, beside konnectivity.
// docs/benchmarks.md has the method and the figures.
import { parseArgs } from 'node:util';
import { countOf } from '../flags.js';
import { findKonnectivity, startKonnectivity } from './konnectivity.js';
import { startFleetkeel } from './fleetkeel.js';
import { measureIdle, measureStalled } from './memory.js';
import { report } from './report.js';
import { withRig } from './rig.js';
import { measureSpeed, mediansOf } from './speed.js';

const FLAGS = {
  konnectivity: { type: 'string' },
  seconds: { type: 'string', default: '3' },
  runs: { type: 'string', default: '3' },
  members: { type: 'string', default: '1000' },
};

export default async function benchmark(args) {
  const { values } = parseArgs({ args, options: FLAGS });
  const [seconds, runs] = [countOf(values, 'seconds', 60), countOf(values, 'runs', 20)];
  const members = countOf(values, 'members', 5000);
  const binaries =
    values.konnectivity === undefined ? undefined : await findKonnectivity(values.konnectivity);
  const ways = {
    direct: (rig) => ({ open: () => rig.openDirectly(), processes: {} }),
    Fleetkeel: startFleetkeel,
    ...(binaries && { konnectivity: (rig, options) => startKonnectivity(rig, binaries, options) }),
  };

  const samples = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
  // In turns, so that a change in the machine's load falls on all alike.
  for (let run = 1; run <= runs; run++) {
    for (const [name, start] of Object.entries(ways)) {
      console.error(`Run ${run} of ${runs}: ${name}`);
      samples[name].push(await measureSpeed(start, seconds));
    }
  }
  const speed = Object.fromEntries(Object.entries(samples).map(([name, each]) => [name, mediansOf(each)]));

  console.error('Stalling streams');
  const stalled = await withRig((rig) => measureStalled(rig, seconds));
  console.error(`Connecting ${members} members`);
  const idle = await withRig((rig) => measureIdle(rig, members, 10 * seconds));
  report({ speed, stalled, idle, runs, seconds });
}
