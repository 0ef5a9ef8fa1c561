import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client, loadConfig } from 'fleetkeel/kube';
import { Processes } from '../dist/local/processes.js';
import { usageOf } from './usage.js';

const bin = fileURLToPath(new URL('../dist/cli/bin.js', import.meta.url));
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Runs a benchmark on a fresh sandbox, and deletes that afterwards, also after Ctrl-C. */
export async function withSandbox(benchmark, upFlags = []) {
  const sandbox = new Sandbox(await mkdtemp(join(tmpdir(), 'fleetkeel-bench-')));
  const interruption = new AbortController();
  // Not `once`: npm passes a Ctrl-C on, so it may come twice, and the second must not cut the clean-up short.
  const interrupt = () => interruption.abort();
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    return await Promise.race([
      sandbox.up(upFlags).then(() => benchmark(sandbox)),
      once(interruption.signal, 'abort').then(() => Promise.reject(new Error('Interrupted'))),
    ]);
  } finally {
    await sandbox.delete();
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}

class Sandbox {
  #closing = new AbortController();
  /** Whatever may still start a process. The clean-up waits for these, or it could miss one. */
  #launches = [];
  #clients = [];

  constructor(home) {
    this.home = home;
    this.processes = new Processes(home);
  }

  async up(flags) {
    const { kubeconfig, members } = JSON.parse(await this.fleetkeel('up', '-o', 'json', ...flags));
    const configOf = (context) => loadConfig({ path: kubeconfig, context });
    this.fleet = this.connect(configOf('fleet'));
    this.memberConfigs = members.map(configOf);
    this.members = this.memberConfigs.map((config) => this.connect(config));
  }

  connect(config) {
    const client = new Client(config, { fieldManager: 'bench' });
    this.#clients.push(client);
    return client;
  }

  /** Runs a command of the CLI on this sandbox, and gives its output. */
  fleetkeel(...args) {
    return this.#launch(() => this.#run(args, this.#closing.signal));
  }

  /** Adds a process, which ends with the sandbox. It runs in etcd's folder, where etcd's socket is. */
  start(name, command) {
    return this.#launch(() => this.processes.start(name, command, join(this.home, 'etcd')));
  }

  usageOf(name) {
    const pid = this.processes.pidOf(name);
    if (pid === undefined) throw new Error(`${name} has stopped`);
    return usageOf(pid);
  }

  async delete() {
    this.#closing.abort();
    for (const client of this.#clients) client.close();
    await Promise.allSettled(this.#launches);
    await this.#run(['down', '--delete']);
    await rm(this.home, { recursive: true, force: true });
  }

  #launch(start) {
    this.#closing.signal.throwIfAborted();
    this.#launches.push(start());
    return this.#launches.at(-1);
  }

  async #run(args, signal) {
    const running = promisify(execFile)(process.execPath, [bin, ...args, '--dir', this.home]);
    // Given the signal itself, execFile would settle before the command has ended.
    const kill = () => running.child.kill();
    signal?.addEventListener('abort', kill);
    return (await running.finally(() => signal?.removeEventListener('abort', kill))).stdout;
  }
}
