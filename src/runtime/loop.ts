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
  /** On shutdown, first works off the keys that wait. */
  drain?: boolean;
}

/** A running loop. */
export interface Loop {
  enqueue: (key: string, priority?: Priority) => void;
}

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 30_000;

/** Reconciles keys until the scope stops. This is the one place that retries, counts and logs. */
export function startLoop(scope: Scope, options: LoopOptions): Loop {
  const { name, concurrency = 4, waitFor = [] } = options;
  const { clock, metrics, load } = scope.services;
  const log = scope.services.log.child({ controller: name, ...options.logFields });
  const failuresByKey = new Map<string, number>();
  const running = new Set<Promise<void>>();
  let open = false;
  // In a microtask, so that a reconcile never runs inside the event handler that asked for it.
  const queue = new Queue(clock, () => queueMicrotask(fillWorkers));

  function fillWorkers(): void {
    if (!open) return;
    while (running.size < (typeof concurrency === 'number' ? concurrency : concurrency())) {
      const next = queue.take();
      if (!next) return;
      const fresh = Number(next.priority !== 'backlog');
      load.fresh += fresh;
      const run = reconcile(next.key).finally(() => {
        load.fresh -= fresh;
        running.delete(run);
        queue.done(next.key);
        fillWorkers();
      });
      running.add(run);
    }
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

  const gauge = { name, depth: () => queue.depth };
  metrics.queues.add(gauge);
  scope.defer(() => {
    open = false;
    metrics.queues.delete(gauge);
  });
  scope.spawn(async (signal) => {
    await unlessAborted(Promise.all(waitFor.map(({ synced }) => synced)), signal);
    open = !signal.aborted;
    fillWorkers();
    await new Promise<void>((resolve) =>
      onAbort(signal, () => {
        open &&= options.drain === true;
        queue.cancelDelays();
        resolve();
      }),
    );
    while (running.size > 0) await Promise.all(running);
  });

  return { enqueue: (key, priority = 'edit') => queue.add(key, priority) };
}
