import { get as getPlain } from 'node:http';
import { get as getSecure } from 'node:https';
import { connect } from 'node:net';
import type { Container, Probe } from 'kubernetes-types/core/v1.js';
import { pause, type Clock } from '../../kube/clock.ts';
import { portOf } from './own-pods.ts';

const QUICKEST_MS = 100;
// A process that is slow to start is asked less and less often: after 8 s, every 200 ms.
const AGE_PER_INTERVAL = 40;

export interface Probing {
  clock: Clock;
  signal: AbortSignal;
  passes: (probe: Probe) => Promise<boolean>;
  /** Called only when something has changed. */
  report: (health: Health) => void;
  onFailed: (probe: 'startup' | 'liveness') => void;
}

export interface Health {
  started: boolean;
  ready: boolean;
}

/** Runs the probes of a process that has just begun, until the signal aborts. */
export async function runProbes(container: Container, probing: Probing): Promise<void> {
  const { startupProbe, readinessProbe, livenessProbe } = container;
  const { clock, signal, report, onFailed } = probing;
  const startedAt = clock.now();

  /** Asks every period, but sooner while a first success is awaited. Gives each result with its run of equals. */
  async function* results(
    probe: Probe,
    isAwaited: boolean,
  ): AsyncGenerator<{ passed: boolean; inARow: number }> {
    const periodMs = periodOf(probe);
    const delayMs = Math.max((probe.initialDelaySeconds ?? 0) * 1000, isAwaited ? 0 : periodMs);
    await pause(clock, startedAt + delayMs - clock.now(), signal);
    let last = { passed: false, inARow: 0 };
    let hurries = isAwaited;
    while (!signal.aborted) {
      const passed = await probing.passes(probe);
      if (signal.aborted) return;
      last = { passed, inARow: passed === last.passed ? last.inARow + 1 : 1 };
      yield last;
      hurries &&= !passed;
      const soon = Math.max(QUICKEST_MS, (clock.now() - startedAt) / AGE_PER_INTERVAL);
      await pause(clock, hurries ? Math.min(soon, periodMs) : periodMs, signal);
    }
  }

  async function starts(probe: Probe): Promise<boolean> {
    // By time and not by count, or asking sooner would cut its allowance short.
    const allowedMs =
      (probe.initialDelaySeconds ?? 0) * 1000 + periodOf(probe) * (probe.failureThreshold ?? 3);
    for await (const { passed } of results(probe, true)) {
      if (passed) return true;
      if (clock.now() - startedAt >= allowedMs) break;
    }
    if (!signal.aborted) onFailed('startup');
    return false;
  }

  async function followReadiness(probe: Probe): Promise<void> {
    let ready = false;
    for await (const { passed, inARow } of results(probe, true)) {
      const needed = passed ? (probe.successThreshold ?? 1) : (probe.failureThreshold ?? 3);
      if (passed === ready || inARow < needed) continue;
      ready = passed;
      report({ started: true, ready });
    }
  }

  async function followLiveness(probe: Probe): Promise<void> {
    for await (const { passed, inARow } of results(probe, false)) {
      if (!passed && inARow >= (probe.failureThreshold ?? 3)) return onFailed('liveness');
    }
  }

  if (startupProbe && !(await starts(startupProbe))) return;
  report({ started: true, ready: !readinessProbe });
  await Promise.all([
    readinessProbe && followReadiness(readinessProbe),
    livenessProbe && followLiveness(livenessProbe),
  ]);
}

/** Tries a probe once. As with a kubelet, no certificate is checked. */
export function tryProbe(probe: Probe, container: Container, host: string, clock: Clock): Promise<boolean> {
  const { httpGet, tcpSocket, timeoutSeconds = 1 } = probe;
  const port = portOf(container, httpGet?.port ?? tcpSocket?.port ?? '');
  if (port === undefined) return Promise.resolve(false);
  return new Promise<boolean>((resolve) => {
    const attempt = httpGet
      ? (httpGet.scheme === 'HTTPS' ? getSecure : getPlain)(
          {
            host,
            port,
            path: (httpGet.path ?? '').replace(/^\/?/, '/'),
            headers: Object.fromEntries(httpGet.httpHeaders?.map(({ name, value }) => [name, value]) ?? []),
            agent: false,
            rejectUnauthorized: false,
          },
          ({ statusCode = 0 }) => finish(statusCode >= 200 && statusCode < 400),
        )
      : connect(port, host, () => finish(true));
    const cancel = clock.after(timeoutSeconds * 1000, () => finish(false));
    attempt.on('error', () => finish(false));
    function finish(passed: boolean): void {
      cancel();
      attempt.destroy();
      resolve(passed);
    }
    // Node throws at a path or a header that HTTP cannot carry.
  }).catch(() => false);
}

function periodOf({ periodSeconds = 10 }: Probe): number {
  return periodSeconds * 1000;
}
