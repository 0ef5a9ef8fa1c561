import { createHash } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { poll } from '../../kube/clock.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { untilReady } from '../../testing/readiness.ts';
import { refuseMountsIn } from '../mounts.ts';
import { Processes } from '../processes.ts';
import type { Addresses } from './addresses.ts';
import { BOOTED_FILE, bootScript, launchCommand, MACHINE_PATH } from './boot-script.ts';
import { cgroupFolder, createCgroup, removeCgroup } from './cgroups.ts';
import { runCommand, type CommandOptions } from './command.ts';
import { writeSystemFiles } from './disk.ts';
import { ownHierarchies } from './hierarchies.ts';
import type { Network } from './network.ts';
import { cloneStore } from './store.ts';
import type { System } from './system.ts';

export interface PowerOnOptions {
  network: Network;
  addresses: Addresses;
  system: System;
  /** By default its name. */
  hostname?: string;
  /** More for its disk, by their paths from its root. */
  files?: Record<string, string>;
  signal: AbortSignal;
}

const CGROUP_NAME = /^fleetkeel-[\da-f]{12}-/;
const SHUTDOWN_LIMIT_MS = 10_000;

/** Every machine that has a folder, running or not. */
export function machinesIn(home: string): Machine[] {
  const folder = join(home, 'machines');
  return existsSync(folder) ? readdirSync(folder).map((name) => new Machine(home, name)) : [];
}

/**
 * A set of namespaces and cgroups with a root folder of its own, in which containerd and a kubelet run. All its
 * state is in the sandbox's folder, so any process can take over from one that crashed.
 */
export class Machine {
  readonly name: string;
  /** Holds its disk, and notes about it that go when it is erased. */
  readonly folder: string;
  /** Its root, as the host sees it. */
  readonly disk: string;
  readonly #processes: Processes;
  readonly #cgroupList: string;

  constructor(home: string, name: string) {
    this.name = name;
    this.folder = join(home, 'machines', name);
    this.disk = join(this.folder, 'disk');
    this.#processes = new Processes(home);
    this.#cgroupList = join(this.folder, 'cgroups');
  }

  /** Undefined unless it is running and has finished booting. */
  get bootedAt(): Date | undefined {
    const pid = this.#processes.pidOf(this.name);
    return pid ? statSync(`/proc/${pid}/root${BOOTED_FILE}`, { throwIfNoEntry: false })?.mtime : undefined;
  }

  /** Boots it unless it is running, and returns when containerd answers. */
  async powerOn(options: PowerOnOptions): Promise<void> {
    const { network, addresses, system, hostname = this.name, files, signal } = options;
    if (this.bootedAt) return;
    await this.powerOff();
    const { name, disk } = this;
    await writeSystemFiles(disk, { name: hostname, addresses, pauseImage: system.images.pause }, files);
    await cloneStore(system.store, join(disk, 'var/lib/containerd'), signal);

    const hierarchies = ownHierarchies();
    const cgroup = `fleetkeel-${createHash('sha256').update(disk).digest('hex').slice(0, 12)}-${name}`;
    const cgroups = hierarchies.map((hierarchy) => cgroupFolder(hierarchy, cgroup));
    // Noted before they exist, since whoever removes them may be in another cgroup.
    await writePrivateFile(this.#cgroupList, cgroups.join('\n'));
    for (const hierarchy of hierarchies) await createCgroup(hierarchy, cgroup);

    const script = join(this.folder, 'boot.sh');
    const { programs, cniFolder } = system;
    const networkNamespace = network.namespace;
    await writePrivateFile(
      script,
      bootScript({ name: hostname, disk, addresses, networkNamespace, hierarchies, programs, cniFolder }),
    );
    signal.throwIfAborted();
    await this.#processes.start(name, launchCommand(cgroups, hierarchies, script), '/');
    await this.until(`The machine ${name}`, () => Promise.resolve(this.bootedAt !== undefined), signal);
  }

  /** Gives its processes a moment to end, and then pulls the plug. */
  async shutDown(): Promise<void> {
    const wasAsked = await this.run('shut down', ['sh', '-c', 'kill -TERM 1']).then(
      () => true,
      () => false,
    );
    const hasEnded = (): Promise<boolean> => Promise.resolve(!this.#processes.pidOf(this.name));
    if (wasAsked) await poll(hasEnded, { timeoutMs: SHUTDOWN_LIMIT_MS });
    await this.powerOff();
  }

  /** Kills all that runs in it, and removes its cgroups. Its mounts and namespaces end with its last process. */
  async powerOff(): Promise<void> {
    const listed = existsSync(this.#cgroupList) ? (await readFile(this.#cgroupList, 'utf8')).split('\n') : [];
    // A damaged list must not cost the host a cgroup of its own.
    for (const cgroup of listed.filter((path) => CGROUP_NAME.test(basename(path)))) {
      await removeCgroup(cgroup);
    }
    await this.#processes.stop(this.name);
    await rm(this.#cgroupList, { force: true });
  }

  async erase(): Promise<void> {
    await this.powerOff();
    refuseMountsIn(this.folder);
    await rm(this.folder, { recursive: true, force: true });
  }

  /** Runs a program in the machine, as root, and gives its output. `what` completes "Cannot ..." in an error. */
  async run(what: string, command: string[], options?: CommandOptions): Promise<string> {
    const pid = this.#processes.pidOf(this.name);
    // Early in a boot, the namespaces of that process are still the host's.
    if (!pid || !this.bootedAt) throw new Error(`Cannot ${what} on ${this.name}: it is not running`);
    const namespaces = ['--mount', '--uts', '--ipc', '--net', `--pid=/proc/${pid}/ns/pid_for_children`];
    const environment = ['/usr/bin/env', '-i', `PATH=${MACHINE_PATH}`, 'HOME=/root'];
    const entered = ['nsenter', `--target=${pid}`, ...namespaces, ...environment, ...command];
    return runCommand(`${what} on ${this.name}`, entered, options);
  }

  async writeFile(path: string, text: string): Promise<void> {
    const script = 'mkdir -p "$(dirname "$0")" && cat > "$0"';
    await this.run(`write ${path}`, ['sh', '-c', script, path], { input: text });
  }

  /** Waits for a check to pass, and fails at once if the machine stops. */
  until(what: string, check: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
    return untilReady(what, check, [this.#processes.watch(this.name)], signal);
  }
}
