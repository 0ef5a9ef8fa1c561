import { readFile } from 'node:fs/promises';

const TICKS_PER_SECOND = 100;

/** The CPU time that a process has used, and its resident set now and at its largest. See proc(5). */
export async function usageOf(pid) {
  const [stat, status] = await Promise.all(
    ['stat', 'status'].map((file) => readFile(`/proc/${pid}/${file}`, 'utf8')),
  );
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13)
    .map(Number);
  const mebibytes = (field) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1]) / 1024;
  return {
    cpuSeconds: (user + system) / TICKS_PER_SECOND,
    residentMiB: mebibytes('VmRSS'),
    peakMiB: mebibytes('VmHWM'),
  };
}

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
