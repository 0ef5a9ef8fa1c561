import { once } from 'node:events';
import { createServer } from 'node:net';
import { flood, MIB, MODES } from '../load.js';

const BEHAVIOURS = {
  [MODES.echo]: (socket) => socket.pipe(socket),
  [MODES.source]: (socket) => flood(socket.resume()),
  [MODES.sink](socket) {
    let unanswered = 0;
    socket.on('data', ({ length }) => {
      for (unanswered += length; unanswered >= MIB; unanswered -= MIB) socket.write('.');
    });
  },
};

/** What every connection leads to. */
export default async function start() {
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => socket.destroy());
    socket.once('data', (first) => {
      BEHAVIOURS[first.toString('latin1', 0, 1)](socket);
      socket.unshift(first.subarray(1));
    });
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return { port: server.address().port };
}
