import type { Clock } from '../../kube/clock.ts';
import { lastLine } from '../../testing/readiness.ts';
import type { Processes } from '../processes.ts';

const SHORTEST_LIFE_MS = 5000;

/** Starts processes again when they end, but not in a tight loop. */
export class Keeper {
  readonly #processes: Processes;
  readonly #clock: Clock;
  readonly #startedAt = new Map<string, number>();

  constructor(processes: Processes, clock: Clock) {
    this.#processes = processes;
    this.#clock = clock;
  }

  /** Calls `start` unless the process runs. Throws its last words while it is too soon for that. */
  async keep(name: string, start: () => Promise<void>): Promise<void> {
    const watched = this.#processes.watch(name);
    if (watched.isRunning()) return;
    if (this.#clock.now() - (this.#startedAt.get(name) ?? -Infinity) < SHORTEST_LIFE_MS) {
      const { logFile } = watched;
      throw new Error(
        `${name} stopped, and will be started again: ${await lastLine(logFile)} (see ${logFile})`,
      );
    }
    await start();
    this.#startedAt.set(name, this.#clock.now());
  }

  async stop(name: string): Promise<void> {
    await this.#processes.stop(name);
    this.#startedAt.delete(name);
  }

  /** Also removes its logs. */
  async remove(name: string): Promise<void> {
    await this.#processes.remove(name);
    this.#startedAt.delete(name);
  }
}

export function portTaken(port: number): Error {
  return new Error(`The cluster's port ${port} on 127.0.0.1 is in use by another program; free it`);
}
