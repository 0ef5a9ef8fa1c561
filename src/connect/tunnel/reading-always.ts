import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

// More than flow control lets the other end send.
const MOST_UNREAD_BYTES = 48 * 1024 * 1024;

/**
 * Stands between a session and its socket. Node's HTTP/2 reads nothing while one of its writes is under way, so two
 * ends that both send more than the kernel buffers would wait for each other for ever. One end must go on reading.
 */
export function readingAlways(socket: Socket): Duplex {
  const wire = new Duplex({
    readableHighWaterMark: MOST_UNREAD_BYTES,
    read: () => void socket.resume(),
    write: (chunk: Buffer, _encoding, done) => void socket.write(chunk, done),
    writev(chunks, done) {
      socket.cork();
      for (const [index, { chunk }] of chunks.entries()) {
        socket.write(chunk as Buffer, index === chunks.length - 1 ? done : undefined);
      }
      socket.uncork();
    },
  });
  socket.on('data', (chunk: Buffer) => wire.push(chunk) || socket.pause());
  socket.on('end', () => wire.push(null)).on('close', () => wire.destroy());
  return wire;
}
