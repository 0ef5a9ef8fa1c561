import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client, loadConfig } from 'fleetkeel/kube';

const bin = fileURLToPath(new URL('../dist/cli/bin.js', import.meta.url));
const TICKS_PER_SECOND = 100;

/** Runs a benchmark on a fresh sandbox with default settings, and deletes that afterwards, also after Ctrl-C. */
export async function withSandbox(benchmark) {
  const home = await mkdtemp(join(tmpdir(), 'fleetkeel-bench-'));
  const fleetkeel = async (...args) =>
    (await promisify(execFile)(process.execPath, [bin, ...args, '--dir', home])).stdout;
  const interrupted = new Promise((_resolve, reject) =>
    process.once('SIGINT', () => reject(new Error('Interrupted'))),
  );
  async function run() {
    const { kubeconfig, members } = JSON.parse(await fleetkeel('up', '-o', 'json'));
    const pids = new Map(
      JSON.parse(await fleetkeel('sandbox', 'ps', '-o', 'json')).map(({ name, pid }) => [name, pid]),
    );
    const connect = (context) =>
      new Client(loadConfig({ path: kubeconfig, context }), { fieldManager: 'bench' });
    return benchmark({
      fleet: connect('fleet'),
      members: members.map(connect),
      usageOf: (name) => usageOf(pids.get(name)),
    });
  }
  try {
    return await Promise.race([run(), interrupted]);
  } finally {
    await fleetkeel('down', '--delete');
    await rm(home, { recursive: true, force: true });
  }
}

async function usageOf(pid) {
  const [stat, status] = await Promise.all(
    ['stat', 'status'].map((file) => readFile(`/proc/${pid}/${file}`, 'utf8')),
  );
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13)
    .map(Number);
  return {
    cpuSeconds: (user + system) / TICKS_PER_SECOND,
    peakMiB: Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024,
  };
}
