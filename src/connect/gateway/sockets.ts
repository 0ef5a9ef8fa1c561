import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { connect, isIPv6, type Socket } from 'node:net';
import { messageOf } from '../../kube/errors.ts';
import { DialError } from '../tunnel/dialling.ts';

export interface Address {
  host: string;
  port: number;
}

/** A TCP connection that can be half closed. `name` is what the `DialError` calls its other end. */
export async function openSocket(
  name: string,
  address: Address,
  egressSocket: string | undefined,
  signal: AbortSignal,
): Promise<Socket> {
  const socket = connect({ ...(egressSocket ? { path: egressSocket } : address), allowHalfOpen: true });
  // Whoever gets it learns of a failure from its closing, even before they have a listener of their own.
  socket.on('error', () => socket.destroy());
  try {
    await once(socket, 'connect', { signal });
    if (egressSocket) await askForAddress(socket, address, signal);
    return socket.setNoDelay(true).setKeepAlive(true, 30_000);
  } catch (cause) {
    socket.destroy();
    throw dialFailure(`connect to ${name}`, cause, signal);
  }
}

export function dialFailure(action: string, cause: unknown, signal: AbortSignal): DialError {
  if (cause instanceof DialError) return cause;
  return signal.aborted
    ? new DialError('Timeout', `The agent cannot ${action}: no answer came in time`, { cause })
    : new DialError('Unreachable', `The agent cannot ${action}: ${messageOf(cause)}`, { cause });
}

async function askForAddress(socket: Socket, { host, port }: Address, signal: AbortSignal): Promise<void> {
  const path = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const asking = request({
    method: 'CONNECT',
    path,
    headers: { host: path },
    createConnection: () => socket,
  });
  asking.on('error', () => socket.destroy()).end();
  const [answer, , head] = (await once(asking, 'connect', { signal })) as [IncomingMessage, Socket, Buffer];
  if (answer.statusCode !== 200) throw new Error(`its egress proxy answered HTTP ${answer.statusCode}`);
  if (head.length > 0) socket.unshift(head);
}
