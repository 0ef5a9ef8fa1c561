import { eventually } from 'fleetkeel/testing';
import { countWrites } from '../../test/support/api-writes.js';
import { sum } from '../usage.js';
import { DISPATCHED, throughHub } from './measure.js';
import { LIMIT_MS } from './watch.js';
import { editor } from './workload.js';
import { countHubWrites } from './writes.js';

const IDLE_CPU_SHARE = 0.05;

/** Restarts the hub with every template in place, and edits one as soon as the new process exists. */
export async function measureRestart(sandbox, count) {
  const { fleet, members } = sandbox;
  console.error('Restarting the hub');
  // The template that a list gives last.
  const index = Array.from({ length: count }, (_, each) => String(each))
    .toSorted()
    .at(-1);
  const edits = await editor(throughHub(fleet, members), DISPATCHED);
  const [hubWrites, memberWrites] = [await countHubWrites(fleet), await countCopyWrites(members)];

  await sandbox.fleetkeel('sandbox', 'stop', 'hub');
  const [editMs] = await Promise.all([
    eventually(() => sandbox.processes.pidOf('hub'), undefined, { intervalMs: 5, timeoutMs: 60_000 }).then(
      () => edits.time(index, 'in the restart'),
    ),
    sandbox.fleetkeel('sandbox', 'start', 'hub'),
  ]);
  edits.stop();

  // A hub that is still checking what it found writes nothing, and yet may be about to.
  const { peakMiB, cpuSeconds } = await untilIdle(sandbox);
  return { editMs, peakMiB, cpuSeconds, writes: await hubWrites(), copyWrites: await memberWrites() };
}

async function countCopyWrites(members) {
  const count = async () => {
    const writes = await Promise.all(members.map(countWrites));
    const ofCopies = writes.flatMap(Object.entries).filter(([what]) => what.includes(' configmaps '));
    return sum(ofCopies.map(([, times]) => times));
  };
  const before = await count();
  return async () => (await count()) - before;
}

export function untilIdle(sandbox, share = IDLE_CPU_SHARE) {
  let last = -Infinity;
  const isIdle = ({ cpuSeconds }) => {
    const used = cpuSeconds - last;
    last = cpuSeconds;
    return used < 2 * share;
  };
  return eventually(() => sandbox.usageOf('hub'), isIdle, { intervalMs: 2000, timeoutMs: LIMIT_MS });
}
