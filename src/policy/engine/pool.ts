import type { Scope } from '../../runtime/scope.ts';
import { failure, MalformedError, type Task, type Verdict } from './protocol.ts';
import { readRequest } from './review.ts';
import { mayBegin, mostWorkers } from './sharing.ts';
import { Thread, type Outcome, type Program } from './thread.ts';

export interface PoolOptions {
  /** How many evaluations run at once, not counting those that have stalled. */
  size: number;
  /** What one evaluation may take. */
  memoryBytes: number;
}

/** A request was not evaluated, because too many were waiting. */
export class OverloadedError extends Error {
  override readonly name = 'OverloadedError';
}

interface Job {
  task: Task;
  queuedAt: number;
  resolve: (outcome: Outcome) => void;
  reject: (error: Error) => void;
}

/** One program's requests. */
interface Lane {
  program: Program;
  queue: Job[];
  running: Set<Thread>;
}

export const QUEUE_LIMIT = 256;
const SUSPECTS_QUEUE_LIMIT = 8;
const WAIT_LIMIT_MS = 8000;
const STALLED_AFTER_MS = 10;
const RESPAWN_DELAY_MS = 1000;

/**
 * Shares workers between programs, so that a bad one delays only itself. Programs take turns. An evaluation that
 * stalls stops counting against the pool's size, and a spare worker takes its place. A program that had to be
 * killed then gets one worker of low priority, until it answers in time again.
 */
export class Pool {
  readonly #scope: Scope;
  readonly #options: PoolOptions;
  readonly #lanes = new WeakMap<Program, Lane>();
  /** Those with a queue, next turn first. */
  readonly #waiting = new Set<Lane>();
  /** With the time at which its evaluation began, or undefined while it has none. */
  readonly #threads = new Map<Thread, number | undefined>();
  #cancelWakeUp: (() => void) | undefined;
  #spawnAt = 0;
  #programs = 0;
  #isClosed = false;

  constructor(scope: Scope, options: PoolOptions) {
    this.#scope = scope;
    this.#options = options;
    scope.defer(() => this.#close());
  }

  get workers(): number {
    return this.#threads.size;
  }

  get queued(): number {
    return [...this.#waiting].reduce((sum, { queue }) => sum + queue.length, 0);
  }

  /** For a new program. */
  nextId(): number {
    return this.#programs++;
  }

  /** Rejects only with `MalformedError` or `OverloadedError`. */
  async run(program: Program, task: Task): Promise<Verdict> {
    const lane = this.#lanes.get(program) ?? { program, queue: [], running: new Set() };
    this.#lanes.set(program, lane);
    const limit = program.isSuspect ? SUSPECTS_QUEUE_LIMIT : QUEUE_LIMIT;
    if (this.#isClosed) throw new OverloadedError('The server is stopping');
    if (lane.queue.length >= limit) {
      throw new OverloadedError(`${limit} requests are waiting for this policy already`);
    }

    const outcome = await new Promise<Outcome>((resolve, reject) => {
      lane.queue.push({ task, queuedAt: this.#scope.services.clock.now(), resolve, reject });
      this.#waiting.add(lane);
      this.#dispatch();
    });
    if (outcome.type === 'malformed') throw new MalformedError(outcome.message);
    return outcome.type === 'verdict' ? outcome.verdict : failure(readRequest(task).uid, outcome.message);
  }

  /** Frees what the workers hold for a program. */
  forget(program: Program): void {
    for (const thread of this.#threads.keys()) thread.forget(program);
  }

  #dispatch(): void {
    if (this.#isClosed) return;
    const { clock } = this.#scope.services;
    const now = clock.now();
    // A lane that is served goes to the end of the set, where this loop comes to it again.
    for (const lane of this.#waiting) {
      while (lane.queue[0] && now - lane.queue[0].queuedAt >= WAIT_LIMIT_MS) {
        lane.queue
          .shift()
          ?.reject(new OverloadedError(`No worker was free within ${WAIT_LIMIT_MS / 1000} s`));
      }
      const thread = lane.queue.length > 0 ? this.#threadFor(lane, now) : undefined;
      if (thread || lane.queue.length === 0) this.#waiting.delete(lane);
      if (!thread) continue;
      this.#start(lane, thread, now);
      if (lane.queue.length > 0) this.#waiting.add(lane);
    }
    if (this.#waiting.size === 0) return;
    this.#cancelWakeUp ??= clock.after(STALLED_AFTER_MS, () => {
      this.#cancelWakeUp = undefined;
      this.#dispatch();
    });
  }

  /** The oldest that is idle, which is the warmest. If that was the last, another is started. */
  #threadFor({ running, program: { isSuspect } }: Lane, now: number): Thread | undefined {
    const { size } = this.#options;
    const peers = [...this.#threads].filter(([{ isLowered }]) => isLowered === isSuspect);
    const begun = peers.flatMap(([, since]) => since ?? []);
    const load = {
      isSuspect,
      running: running.size,
      computing: [...running].filter(({ isBlocked }) => !isBlocked).length,
      allRunning: begun.length,
      allFresh: begun.filter((since) => now - since < STALLED_AFTER_MS).length,
    };
    if (!mayBegin(size, load)) return undefined;
    const free = peers.filter(([, since]) => since === undefined).map(([thread]) => thread);
    const thread = free.find(({ isReady }) => isReady);
    const wanted = thread && !isSuspect ? 2 : 1;
    if (free.length < wanted && peers.length < mostWorkers(size, isSuspect) && now >= this.#spawnAt) {
      this.#spawn(isSuspect);
    }
    return thread;
  }

  #start(lane: Lane, thread: Thread, now: number): void {
    const job = lane.queue.shift() as Job;
    lane.running.add(thread);
    this.#threads.set(thread, now);
    thread.run(lane.program, job.task, (outcome) => {
      lane.running.delete(thread);
      if (outcome.type !== 'malformed') lane.program.isSuspect = outcome.type === 'killed';
      job.resolve(outcome);
      if (outcome.type === 'killed') return;
      this.#threads.set(thread, undefined);
      if (thread.isLowered && !this.#hasSuspects()) thread.end('No longer needed');
      this.#dispatch();
    });
  }

  #hasSuspects(): boolean {
    return [...this.#waiting].some(({ program }) => program.isSuspect);
  }

  #spawn(isLowered: boolean): void {
    const { clock, log } = this.#scope.services;
    const onChange = (end?: string): void => {
      if (end !== undefined) this.#threads.delete(thread);
      if (end !== undefined && !thread.isReady && !this.#isClosed) {
        log.error(`Cannot start a worker: ${end}`);
        this.#spawnAt = clock.now() + RESPAWN_DELAY_MS;
      }
      this.#dispatch();
    };
    const thread = new Thread({ clock, memoryBytes: this.#options.memoryBytes, isLowered, onChange });
    this.#threads.set(thread, undefined);
  }

  #close(): void {
    const stopping = 'The server is stopping';
    this.#isClosed = true;
    this.#cancelWakeUp?.();
    for (const { queue } of this.#waiting) for (const job of queue) job.reject(new OverloadedError(stopping));
    for (const thread of this.#threads.keys()) thread.end(stopping);
  }
}
