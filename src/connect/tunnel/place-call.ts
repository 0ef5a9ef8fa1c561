import { onAbort, type Clock } from '../../kube/clock.ts';
import { DialError, type Target } from './dialling.ts';
import type { Line } from './line.ts';
import type { TunnelStream } from './stream.ts';
import type { Tunnel } from './tunnel.ts';

const DIAL_LIMIT_MS = 10_000;
const AGENT_WAIT_MS = 5000;

export interface Call {
  member: string;
  target: Target;
  signal: AbortSignal | undefined;
  /** Whether an agent is worth waiting for. */
  isExpected: () => boolean;
}

/** Tries the member's agents in turn until one answers or the time is up. Throws `DialError`. */
export async function placeCall(line: Line, call: Call, clock: Clock): Promise<TunnelStream> {
  const { member } = call;
  const deadline = new AbortController();
  const { signal } = deadline;
  const fail = (why: string): void =>
    deadline.abort(new DialError('Timeout', `The dial to ${member} ${why}`));
  const cancelTimer = clock.after(DIAL_LIMIT_MS, () =>
    fail(`got no answer within ${DIAL_LIMIT_MS / 1000} s`),
  );
  const unlink = onAbort(call.signal, () => fail('was cancelled'));
  const offline = (): DialError =>
    new DialError('Offline', `Member ${member} is offline: none of its tunnel agents is connected`);

  const tried = new Set<Tunnel>();
  try {
    for (;;) {
      signal.throwIfAborted();
      const tunnel = line.best(tried);
      if (tunnel) {
        tried.add(tunnel);
        const connection = await tunnel.dial(call.target, signal, () => line.best(tried) !== undefined);
        if (connection) return connection;
      } else {
        if (!call.isExpected()) throw offline();
        const cancelWait = clock.after(AGENT_WAIT_MS, () => deadline.abort(offline()));
        await line.nextTunnel(signal);
        cancelWait();
      }
    }
  } finally {
    cancelTimer();
    unlink();
  }
}
