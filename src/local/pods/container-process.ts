import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import type { ContainerStateTerminated } from 'kubernetes-types/core/v1.js';
import { onAbort, type Clock } from '../../kube/clock.ts';
import type { Pod } from '../../kube/kinds.ts';
import { timestamp } from '../../kube/object.ts';
import type { Scope } from '../../runtime/scope.ts';
import { lastLine } from '../../testing/readiness.ts';
import { loopbackAddressOf } from './names.ts';
import { ownContainerOf } from './own-pods.ts';
import { runProbes, tryProbe, type Health } from './probes.ts';

// When its whole cluster stops, a pod gets just long enough to give up a Lease.
const GRACE_AT_SHUTDOWN_MS = 2000;

/** One run of a container: its process, with its probes. It ends with the scope. */
export class ContainerProcess {
  readonly startedAt: number;
  readonly ended: Promise<ContainerStateTerminated>;
  health: Health = { started: false, ready: false };
  /** Why it was told to end, if a probe failed. */
  failure: string | undefined;
  readonly #child: ChildProcess;
  readonly #clock: Clock;
  readonly #timers: (() => void)[] = [];
  #killAt = Infinity;
  #hasEnded = false;
  #wasAsked = false;

  constructor(scope: Scope, pod: Pod, child: ChildProcess, logFile: string, onChange: () => void) {
    const { clock } = scope.services;
    const container = ownContainerOf(pod);
    const address = loopbackAddressOf(pod);
    this.#child = child;
    this.#clock = clock;
    this.startedAt = clock.now();

    const probing = new AbortController();
    const unlink = onAbort(scope.signal, () => this.terminate(GRACE_AT_SHUTDOWN_MS));
    this.ended = exitCodeOf(child).then(async (exitCode) => {
      this.#hasEnded = true;
      probing.abort();
      unlink();
      for (const cancel of this.#timers) cancel();
      const quotesLog = exitCode !== 0 && container.terminationMessagePolicy === 'FallbackToLogsOnError';
      return {
        exitCode,
        reason: exitCode === 0 ? 'Completed' : 'Error',
        message: this.failure ?? (quotesLog ? await lastLine(logFile).catch(() => undefined) : undefined),
        startedAt: timestamp(this.startedAt),
        finishedAt: timestamp(clock.now()),
      };
    });
    scope.track(
      runProbes(container, {
        clock,
        signal: probing.signal,
        passes: (probe) => tryProbe(probe, container, address, clock),
        report: (health) => {
          this.health = health;
          onChange();
        },
        onFailed: (type) => {
          // One that is on its way out already keeps its grace period.
          if (this.#killAt !== Infinity) return;
          this.failure = `It failed its ${type} probe`;
          const { terminationGracePeriodSeconds: seconds = pod.spec?.terminationGracePeriodSeconds ?? 30 } =
            container[`${type}Probe`] ?? {};
          this.terminate(seconds * 1000, container.lifecycle?.preStop?.sleep?.seconds);
        },
      }),
    );
  }

  /** SIGTERM once, after the sleep, and SIGKILL when the grace period is over. A later call can only hasten both. */
  terminate(graceMs: number, sleepSeconds = 0): void {
    const killAt = this.#clock.now() + graceMs;
    if (this.#hasEnded || killAt >= this.#killAt) return;
    this.#killAt = killAt;
    this.#timers.push(
      this.#clock.after(sleepSeconds * 1000, () => {
        if (!this.#wasAsked) this.#child.kill('SIGTERM');
        this.#wasAsked = true;
      }),
      this.#clock.after(graceMs, () => this.#child.kill('SIGKILL')),
    );
  }
}

/** As a container runtime reports it: 128 plus a signal's number, and 128 alone if it could not start. */
function exitCodeOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.once('exit', (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    child.on('error', () => resolve(128));
  });
}
