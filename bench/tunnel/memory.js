import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../dist/testing/index.js';
import { usageOf } from '../usage.js';
import { startFleetkeel } from './fleetkeel.js';
import { stall } from './load.js';

const STALLED_COUNTS = [32, 128, 512];

/** Memory as more and more downloads are left unread, each time twice, to show whether it still grows. */
export async function measureStalled(rig, seconds) {
  const way = await startFleetkeel(rig);
  const steps = [];
  let [asked, open] = [0, 0];
  async function afterAWhile() {
    await sleep(2 * seconds * 1000);
    const [server, agent] = await Promise.all([way.processes.server, way.processes.agent].map(usageOf));
    return { serverMiB: server.residentMiB, agentMiB: agent.residentMiB };
  }
  for (const count of STALLED_COUNTS) {
    // No more at once than the server lets one address have in the handshake.
    for (; asked < count; asked += 32) open += await stall(way, 32);
    steps.push({ asked, open, first: await afterAWhile(), second: await afterAWhile() });
  }
  return steps;
}

/** The server's memory and CPU while members do nothing but answer its pings and probes. */
export async function measureIdle(rig, members, seconds) {
  const way = await startFleetkeel(rig, { members });
  const reach = async (member) => (await way.open(member)).end().resume();
  for (const member of way.names) await eventually(() => reach(member));
  const before = await usageOf(way.processes.server);
  await sleep(seconds * 1000);
  const { residentMiB, peakMiB, cpuSeconds } = await usageOf(way.processes.server);
  // With no second try: the figure counts only if all are still there.
  for (const member of way.names) await reach(member);
  return { members, residentMiB, peakMiB, cpuShare: (cpuSeconds - before.cpuSeconds) / seconds };
}
