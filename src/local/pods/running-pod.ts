import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ContainerStateTerminated } from 'kubernetes-types/core/v1.js';
import { DEFAULT_IMAGE } from '../../api/package.ts';
import type { Client } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Pod } from '../../kube/kinds.ts';
import { isBeingDeleted, timestamp } from '../../kube/object.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Processes } from '../processes.ts';
import { entrypoint } from './command.ts';
import { ContainerProcess } from './container-process.ts';
import { MissingInput } from './inputs.ts';
import { podProcessName } from './names.ts';
import { isForeignPolicyServer, ownContainerOf } from './own-pods.ts';
import { PodFolder, type Access } from './pod-folder.ts';
import { restartDelay, restarts, resumedFacts, type ContainerFacts } from './status.ts';
import { unsupportedIn } from './unsupported.ts';
import { WatchedInputs } from './watched-inputs.ts';

/** What the pods of one cluster share. */
export interface Host {
  client: Client;
  access: Access;
  processes: Processes;
  /** Of the processes' names. */
  prefix: string;
  /** Holds a folder for each pod, named by its UID. */
  folder: string;
}

/** One pod, from its arrival on a node to its removal. It calls back whenever it should be advanced again. */
export class RunningPod {
  pod: Pod;
  readonly processName: string;
  readonly #scope: Scope;
  readonly #host: Host;
  readonly #onChange: () => void;
  readonly #inputs: WatchedInputs;
  readonly #folder: PodFolder;
  #facts: ContainerFacts;
  #process: ContainerProcess | undefined;
  #restart = { at: 0, delayMs: 0 };
  #advancing: Promise<unknown> = Promise.resolve();

  constructor(parent: Scope, host: Host, pod: Pod, onChange: () => void) {
    this.pod = pod;
    this.processName = podProcessName(host.prefix, pod);
    this.#scope = parent.child();
    this.#host = host;
    this.#onChange = onChange;
    this.#inputs = new WatchedInputs(this.#scope, host.client, pod, onChange);
    this.#folder = new PodFolder(join(host.folder, pod.metadata.uid ?? ''), this.#inputs);
    this.#facts = resumedFacts(pod, timestamp(parent.services.clock.now()));
  }

  get facts(): ContainerFacts {
    return { ...this.#facts, ...this.#process?.health };
  }

  get isRunning(): boolean {
    return this.#process !== undefined;
  }

  /** Takes the next step, and gives the time of the one after, or Infinity. Call it once at a time. */
  advance(pod: Pod): Promise<number> {
    this.pod = pod;
    const step = this.#step();
    this.#advancing = Promise.allSettled([step]);
    return step;
  }

  /** Ends its process with hardly any grace, and removes its folder and its logs. */
  async remove(): Promise<void> {
    await this.#scope.stop();
    await this.#advancing;
    await this.#process?.ended;
    await this.#host.processes.remove(this.processName);
    await rm(this.#folder.path, { recursive: true, force: true });
  }

  async #step(): Promise<number> {
    const { pod } = this;
    if (this.#facts.state.terminated) return Infinity;
    if (isBeingDeleted(pod)) {
      const { preStop } = ownContainerOf(pod).lifecycle ?? {};
      this.#process?.terminate(
        (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000,
        preStop?.sleep?.seconds,
      );
      return Infinity;
    }
    if (isForeignPolicyServer(pod)) {
      const advice = `set the PolicyServer's image to ${DEFAULT_IMAGE}, or use "fleetkeel up --machines"`;
      this.#wait('Unsupported', `A simulated node cannot run ${ownContainerOf(pod).image}; ${advice}`);
      return Infinity;
    }
    const unsupported = unsupportedIn(pod);
    if (unsupported.length > 0) {
      const advice = 'remove it, or use "fleetkeel up --machines"';
      this.#wait(
        'Unsupported',
        `A simulated node cannot run a pod with ${unsupported.join(', ')}; ${advice}`,
      );
      return Infinity;
    }
    if (!this.#process && this.#scope.services.clock.now() < this.#restart.at) return this.#restart.at;
    if (!(await this.#attempt('ContainerCreating', () => this.#folder.mount(pod)))) {
      return this.#inputs.renewAt;
    }
    if (!this.#process) await this.#attempt('CreateContainerConfigError', () => this.#start());
    return this.#inputs.renewAt;
  }

  /** A container that has not started shows a step's failure. One that runs carries on with what it has. */
  async #attempt(reason: string, step: () => Promise<void>): Promise<boolean> {
    const wasRunning = this.isRunning;
    try {
      await step();
      // If it ended meanwhile, it must wait its turn.
      return wasRunning === this.isRunning;
    } catch (error) {
      if (!wasRunning) this.#wait(reason, messageOf(error));
      if (error instanceof MissingInput) return false;
      throw error;
    }
  }

  async #start(): Promise<void> {
    const { processes, access } = this.#host;
    const { args, env } = await this.#folder.prepare(this.pod, access);
    // Node's own refusal would quote the value.
    if ([...args, ...Object.values(env)].some((text) => text.includes('\0'))) {
      throw new MissingInput('A variable holds a NUL byte; mount binary data as a volume');
    }
    // The nodes before these may have been killed only a moment ago.
    await processes.stop(this.processName);
    this.#scope.signal.throwIfAborted();
    const child = processes.startTethered(this.processName, [...entrypoint(), ...args], {
      cwd: this.#folder.path,
      env,
    });
    const { logFile } = processes.watch(this.processName);
    const running = new ContainerProcess(this.#scope, this.pod, child, logFile, this.#onChange);
    const { lastExit, restartCount } = this.#facts;
    this.#process = running;
    this.#facts = {
      ...this.#facts,
      state: { running: { startedAt: timestamp(running.startedAt) } },
      restartCount: restartCount + Number(lastExit !== undefined),
    };
    this.#scope.track(running.ended.then((exit) => this.#onExit(running, exit)));
  }

  #onExit({ startedAt, failure }: ContainerProcess, exit: ContainerStateTerminated): void {
    const now = this.#scope.services.clock.now();
    this.#process = undefined;
    if (restarts(this.pod, exit.exitCode !== 0 || failure !== undefined)) {
      const delayMs = restartDelay(this.#restart.delayMs, now - startedAt);
      this.#restart = { at: now + delayMs, delayMs };
      this.#facts = { ...this.#facts, lastExit: exit };
      const { logFile } = this.#host.processes.watch(this.processName);
      this.#wait('CrashLoopBackOff', `It starts again after ${delayMs / 1000} s; see ${logFile}`);
    } else this.#facts = { ...this.#facts, state: { terminated: exit } };
    this.#onChange();
  }

  #wait(reason: string, message: string): void {
    this.#facts = { ...this.#facts, state: { waiting: { reason, message } } };
  }
}
