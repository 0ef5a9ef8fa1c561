import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

export function wire(socket: Socket): Duplex {
  if (!process.env.WIRE) return socket;
  const d = new Duplex({
    highWaterMark: 32 << 20,
    read() { socket.resume(); },
    write(chunk: Buffer, _e, done) { socket.write(chunk, done); },
    writev(chunks, done) { socket.write(Buffer.concat(chunks.map((c) => c.chunk as Buffer)), done); },
  });
  socket.on('data', (c) => d.push(c) || socket.pause());
  return d;
}
