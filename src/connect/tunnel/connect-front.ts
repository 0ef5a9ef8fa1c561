import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../kube/errors.ts';
import { parseAddress, type Address } from './addressing.ts';
import { DialError, HTTP_STATUS } from './dialling.ts';
import { splice } from './splice.ts';

/** Dials whatever a client's address means on this listener. Throws `DialError`. */
export type DialAddress = (address: Address, signal: AbortSignal) => Promise<Duplex>;

/** Answers an HTTP/1 request whose head has been read. */
export async function serveConnect(
  { socket, transport }: { socket: Socket; transport: Socket },
  head: string,
  dial: DialAddress,
): Promise<void> {
  // Not the Host header: kube-apiserver always sends 127.0.0.1 there.
  const [, method, target = ''] = /^([A-Z]+) (\S+) HTTP\/1\.[01]\r\n/.exec(head) ?? [];
  if (!method) return refuse(socket, 400, 'This is neither HTTP CONNECT nor gRPC');
  if (method !== 'CONNECT') return refuse(socket, 405, 'This is a proxy: use CONNECT', 'Allow: CONNECT');
  const address = parseAddress(target);
  if (!address) return refuse(socket, 400, 'The target must be HOST:PORT');

  const gone = new AbortController();
  const cancel = (): void => gone.abort();
  socket.once('close', cancel);
  try {
    const connection = await dial(address, gone.signal);
    socket.write('HTTP/1.1 200 Connection Established\r\n\r\n');
    splice(connection, socket, transport);
  } catch (error) {
    refuse(socket, error instanceof DialError ? HTTP_STATUS[error.code] : 500, messageOf(error));
  } finally {
    socket.off('close', cancel);
  }
}

export function refuse(socket: Socket, status: number, message: string, ...headers: string[]): void {
  const body = `${message}\n`;
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    'Content-Type: text/plain; charset=utf-8',
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
    ...headers,
  ];
  socket.resume().end(`${head.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy());
}
