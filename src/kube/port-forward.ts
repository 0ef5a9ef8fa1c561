import { randomBytes } from 'node:crypto';
import { Duplex } from 'node:stream';
import { Receiver, Sender } from 'ws';
import type { Client } from './client.ts';
import { ConnectionError } from './errors.ts';
import { keyOf, type ObjectName } from './object.ts';
import type { CallOptions } from './requester.ts';

// Kubernetes' WebSocket protocol for port-forward. Each message starts with the byte of its channel, and the first two
// bytes on each channel repeat the port. Unlike SPDY, it needs no more than WebSocket's framing.

const PROTOCOL = 'v4.channel.k8s.io';
const DATA = 0;
const PORT_BYTES = 2;
const FRAME = { binary: true, fin: true, mask: true, compress: false };

/** A connection to a port on a Pod's loopback, through the API server and the kubelet. The caller destroys it. */
export async function portForward(
  client: Client,
  pod: ObjectName,
  port: number,
  call: CallOptions = {},
): Promise<Duplex> {
  const action = `reach port ${port} of Pod ${keyOf(pod)}`;
  const { socket } = await client.upgrade('websocket', {
    ...call,
    action,
    path: `/api/v1/namespaces/${pod.namespace ?? client.namespace}/pods/${pod.name}/portforward`,
    query: { ports: port },
    headers: {
      'sec-websocket-version': '13',
      'sec-websocket-key': randomBytes(16).toString('base64'),
      'sec-websocket-protocol': PROTOCOL,
    },
  });
  const [sender, receiver] = [new Sender(socket), new Receiver()];
  const stream = new Duplex({
    read: () => void socket.resume(),
    write: (chunk: Buffer, _encoding, done) =>
      sender.send(Buffer.concat([Buffer.of(DATA), chunk]), FRAME, done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  const fail = (problem: string): void =>
    void stream.destroy(new ConnectionError(`Cannot ${action}: ${problem}`, 'EPIPE'));

  const opened = new Set<number | undefined>();
  receiver.on('message', (message: Buffer) => {
    const [channel] = message;
    const payload = message.subarray(opened.has(channel) ? 1 : 1 + PORT_BYTES);
    opened.add(channel);
    if (payload.length === 0) return;
    if (channel !== DATA) fail(payload.toString());
    else if (!stream.push(payload)) socket.pause();
  });
  receiver.on('ping', (payload: Buffer) => sender.pong(payload, true));
  receiver.on('conclude', () => receiver.end()).on('finish', () => stream.push(null));
  receiver.on('error', ({ message }) => fail(message));
  socket.on('error', ({ message }) => fail(message)).pipe(receiver);
  return stream;
}
