import { pino, type Logger } from 'pino';
import { sharedAbortController, systemClock, type Clock } from '../kube/clock.ts';
import { Metrics } from './metrics.ts';

/** What everything in one process shares. */
export interface Services {
  /** The field manager of every write, and the source of every event. */
  name: string;
  log: Logger;
  clock: Clock;
  metrics: Metrics;
  /** Each gives what is wrong, or undefined. A `live` problem calls for a restart; a `ready` one for patience. */
  checks: Record<'live' | 'ready', Set<() => string | undefined>>;
  /** How many reconciles of fresh changes are running. Status writes give way to them. */
  load: { fresh: number };
}

export function createServices(options: { name: string; log?: Logger; clock?: Clock }): Services {
  const {
    name,
    log = pino({ name }, pino.destination({ fd: 2, sync: true })),
    clock = systemClock,
  } = options;
  const checks = { live: new Set<never>(), ready: new Set<never>() };
  return { name, log, clock, metrics: new Metrics(), checks, load: { fresh: 0 } };
}

/**
 * Owns long-running work, and ends it in two steps: `signal` aborts, which tells tasks to take nothing new,
 * and when they have finished, or the grace period is over, the clean-ups close what they were using.
 */
export class Scope {
  readonly services: Services;
  readonly #stopping = sharedAbortController();
  readonly #tasks = new Set<Promise<void>>();
  readonly #children = new Set<Scope>();
  readonly #cleanUps = new Set<() => void>();
  readonly #onFailure: (error: unknown) => void;

  constructor(services: Services, onFailure: (error: unknown) => void) {
    this.services = services;
    this.#onFailure = onFailure;
  }

  /** Aborts when the scope starts to stop. */
  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Runs a task that ends when the signal aborts. If it throws before that, the whole manager stops. */
  spawn(task: (signal: AbortSignal) => Promise<void>): void {
    if (this.signal.aborted) return;
    const running = task(this.signal)
      .catch((error: unknown) => {
        if (!this.signal.aborted) this.#onFailure(error);
        else this.services.log.debug({ err: error }, 'A task failed while stopping');
      })
      .finally(() => this.#tasks.delete(running));
    this.#tasks.add(running);
  }

  /** Runs once the scope's tasks have ended or run out of time. */
  defer(cleanUp: () => void): void {
    if (this.signal.aborted && this.#tasks.size === 0) cleanUp();
    else this.#cleanUps.add(cleanUp);
  }

  /** Adds a health check for as long as the scope runs. */
  check(type: 'live' | 'ready', problem: () => string | undefined): void {
    this.services.checks[type].add(problem);
    this.defer(() => this.services.checks[type].delete(problem));
  }

  /** A scope that stops with this one, or earlier by itself: one per cluster, for example. */
  child(): Scope {
    const child = new Scope(this.services, this.#onFailure);
    if (this.signal.aborted) child.#stopping.abort();
    this.#children.add(child);
    child.#cleanUps.add(() => this.#children.delete(child));
    return child;
  }

  /** Lets tasks finish for up to `graceMs`, then closes their clients under them. */
  async stop(graceMs = 0): Promise<void> {
    this.#stopping.abort();
    const children = [...this.#children].map((child) => child.stop(graceMs));
    const finished = Promise.all([...this.#tasks, ...children]);
    if (graceMs > 0) await this.#waitFor(finished, graceMs);
    for (const cleanUp of [...this.#cleanUps].toReversed()) cleanUp();
    this.#cleanUps.clear();
    // A task that ignores its signal and waits on something else must not hang the shutdown.
    await this.#waitFor(finished, 1000);
  }

  async #waitFor(finished: Promise<unknown>, limitMs: number): Promise<void> {
    let cancel: (() => void) | undefined;
    const timeUp = new Promise<void>((resolve) => (cancel = this.services.clock.after(limitMs, resolve)));
    await Promise.race([finished, timeUp]);
    cancel?.();
  }
}
