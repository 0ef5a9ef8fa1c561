import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import { backoff, onAbort, unlessAborted } from '../kube/clock.ts';
import { isConflict, messageOf } from '../kube/errors.ts';
import { TerminalError } from './errors.ts';
import { Queue, type Priority } from './queue.ts';
import type { Scope } from './scope.ts';

/** What a reconcile knows about its own run. */
export interface LoopContext {
  /** Aborts when the controller starts to stop. Requests already begun may finish. */
  signal: AbortSignal;
  log: Logger;
  /** How many times in a row this key has failed. */
  failures: number;
  /** Reconciles again after the delay, or sooner if something changes. */
  requeueAfter: (milliseconds: number) => void;
}

/** How to work through keys. */
export interface LoopOptions {
  /** The `controller` label of metrics and logs. */
  name: string;
  /** Throwing retries with backoff; a `TerminalError` does not. */
  reconcile: (key: string, context: LoopContext) => Promise<void>;
  /** How many keys at a time. By default 4. */
  concurrency?: number | (() => number) | undefined;
  /** Nothing is reconciled before these have synced, so that a half-filled cache is never taken for the truth. */
  waitFor?: readonly { synced: Promise<void> }[] | undefined;
  /** Fields for every log line. */
  logFields?: Record<string, string> | undefined;
  /** Keeps working through a graceful stop, with one last try for each key that waits for a retry. */
  drain?: boolean;
}

/** A running loop. */
export interface Loop {
  enqueue: (key: string, priority?: Priority) => void;
  /** As backlog, unless the key is taken sooner. Of two delays, the shorter holds. */
  enqueueAfter: (key: string, milliseconds: number) => void;
  /** Resolves when each key that is queued now has had its turn, whatever is queued meanwhile. */
  caughtUp: () => Promise<void>;
}

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 30_000;
const LONG_BACKLOG = 100;

/** Reconciles keys until the scope stops. This is the one place that retries, counts and logs. */
export function startLoop(scope: Scope, options: LoopOptions): Loop {
  const { name, concurrency = 4, waitFor = [], drain = false } = options;
  const { clock, metrics, load } = scope.services;
  const log = scope.services.log.child({ controller: name, ...options.logFields });
  const failuresByKey = new Map<string, number>();
  const watchers = new Set<(key: string) => void>();
  let running = 0;
  let synced = waitFor.length === 0;
  let closed = false;
  // In a microtask, so that a reconcile never runs inside the event handler that asked for it.
  const queue = new Queue(clock, () => queueMicrotask(fillWorkers));

  function hasFreeWorker(): boolean {
    if (!synced || closed || (scope.signal.aborted && !drain)) return false;
    return running < (typeof concurrency === 'number' ? concurrency : concurrency());
  }

  function fillWorkers(): void {
    while (hasFreeWorker()) {
      const next = queue.take();
      if (!next) return;
      scope.track(work(next.key, next.priority));
    }
  }

  async function work(key: string, priority: Priority): Promise<void> {
    const fresh = Number(priority !== 'backlog');
    running++;
    load.fresh += fresh;
    await reconcile(key);
    // A backlog that needs no request would otherwise run to its end before any watch is read or the Lease renewed.
    if (queue.depth > LONG_BACKLOG) await nextTurn();
    load.fresh -= fresh;
    running--;
    queue.done(key);
    for (const watcher of watchers) watcher(key);
    fillWorkers();
  }

  async function reconcile(key: string): Promise<void> {
    const failures = failuresByKey.get(key) ?? 0;
    const requeueAfter = (milliseconds: number): void => {
      if (!scope.signal.aborted) queue.addAfter(key, milliseconds);
    };
    const stopTimer = metrics.reconcileSeconds.startTimer({ controller: name });
    let result = 'success';
    failuresByKey.delete(key);
    try {
      await options.reconcile(key, { signal: scope.signal, log, failures, requeueAfter });
    } catch (error) {
      result = error instanceof TerminalError ? 'terminal' : isConflict(error) ? 'conflict' : 'error';
      // A conflict means only that the cache was a moment behind, unless it keeps happening.
      const routine = scope.signal.aborted || (result === 'conflict' && failures < 3);
      log[routine ? 'debug' : 'warn']({ key, failures: failures + 1, result }, messageOf(error));
      if (result !== 'terminal') {
        failuresByKey.set(key, failures + 1);
        requeueAfter(backoff(failures + 1, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      }
    }
    stopTimer();
    metrics.reconciles.inc({ controller: name, result });
  }

  function caughtUp(): Promise<void> {
    const due = queue.turnsDue();
    return new Promise((resolve) => {
      const watcher = (key: string): void => {
        const left = (due.get(key) ?? 0) - 1;
        if (left > 0) due.set(key, left);
        else due.delete(key);
        if (due.size > 0) return;
        watchers.delete(watcher);
        resolve();
      };
      if (due.size === 0) resolve();
      else watchers.add(watcher);
    });
  }

  const gauge = { name, depth: () => queue.depth };
  metrics.queues.add(gauge);
  scope.defer(() => {
    closed = true;
    metrics.queues.delete(gauge);
  });
  onAbort(scope.signal, () => {
    for (const key of queue.cancelDelays()) queue.add(key, 'backlog');
  });
  scope.spawn(async (signal) => {
    await unlessAborted(Promise.all(waitFor.map((cache) => cache.synced)), signal);
    synced = true;
    fillWorkers();
  });

  return {
    caughtUp,
    enqueue: (key, priority = 'edit') => queue.add(key, priority),
    enqueueAfter: (key, milliseconds) =>
      scope.signal.aborted ? queue.add(key, 'backlog') : queue.addAfter(key, milliseconds),
  };
}
