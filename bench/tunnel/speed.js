import { setTimeout as sleep } from 'node:timers/promises';
import { sum, usageOf } from '../usage.js';
import { connectionRate, MODES, openAs, roundTrips, stall, transfer } from './load.js';
import { withRig } from './rig.js';

export const DELAY_MS = 50;
export const STALLED_READERS = 32;

/** One run of every measure of speed. `start` gives a way to the target, and the processes that carry it. */
export async function measureSpeed(start, seconds) {
  const near = await withRig(async (rig) => measureNear(await start(rig), seconds));
  if (near.serverPeakMiB === undefined) return near;
  return withRig(async (rig) => {
    const way = await start(rig, { delayMs: DELAY_MS });
    const farDownload = (await transfer(way, 'download', seconds)).rate;
    return { ...near, farDownload, farUpload: (await transfer(way, 'upload', seconds)).rate };
  });
}

async function measureNear(way, seconds) {
  const pids = Object.values(way.processes);
  const cpuSeconds = async () => sum((await Promise.all(pids.map(usageOf))).map((usage) => usage.cpuSeconds));
  async function withCost(work) {
    const before = await cpuSeconds();
    const { moved, rate } = await work();
    return { rate, cost: pids.length > 0 ? ((await cpuSeconds()) - before) / (moved / 1024) : undefined };
  }
  const download = await transfer(way, 'download', seconds, withCost);
  const upload = await transfer(way, 'upload', seconds, withCost);
  const connections = await connectionRate(way, seconds);

  const echo = await openAs(way, MODES.echo);
  await roundTrips(echo, 1);
  const quiet = await roundTrips(echo, seconds);
  await stall(way, STALLED_READERS);
  // Until every buffer on their way is full.
  await sleep(seconds * 1000);
  const stalled = await roundTrips(echo, seconds);
  return {
    download: download.rate,
    downloadCost: download.cost,
    upload: upload.rate,
    uploadCost: upload.cost,
    connections,
    p50: quiet.p50,
    p99: quiet.p99,
    stalledP50: stalled.p50,
    stalledP99: stalled.p99,
    serverPeakMiB: way.processes.server && (await usageOf(way.processes.server)).peakMiB,
  };
}

export function mediansOf(samples) {
  const median = (name) =>
    samples.map((sample) => sample[name]).toSorted((a, b) => a - b)[samples.length >> 1];
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, median(name)]));
}
