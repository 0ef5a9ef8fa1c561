import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../testing/ports.ts';
import { Balancer } from './balancer.ts';

const host = '127.0.0.1';

async function listening(serve) {
  const server = createServer({ allowHalfOpen: true }, serve);
  const port = await freePort();
  await once(server.listen(port, host), 'listening');
  onTestFinished(() => void server.close());
  return { host, port, server };
}

/** Servers `a` and `b`, which greet with their names and repeat a request once it has ended. */
async function balanced() {
  const [a, b] = await Promise.all(
    ['a', 'b'].map((name) =>
      listening((socket) => socket.on('error', () => socket.destroy()).write(name) && socket.pipe(socket)),
    ),
  );
  const ready = new Set([a.port, b.port]);
  const balancer = new Balancer(({ port }) => Promise.resolve(ready.has(port)));
  balancer.setBackends([a, b]);
  await balancer.check();
  const { port } = await listening((client) => void balancer.serve(client));
  const ask = (request = '') => text(connect({ host, port }).end(request));
  async function stay() {
    const socket = connect({ host, port }).setEncoding('utf8');
    onTestFinished(() => void socket.destroy());
    expect(await once(socket, 'data')).toEqual(['a']);
    return socket;
  }
  return { a, b, ready, balancer, ask, stay, askTwice: async () => [await ask(), await ask()] };
}

test('ready servers take turns, and a long answer arrives whole after its request has been closed', async () => {
  const { ask, askTwice } = await balanced();
  expect(await askTwice()).toEqual(['a', 'b']);
  expect(await ask('x'.repeat(4_000_000))).toHaveLength(4_000_001);
});

test('a server that has died is skipped before any check has noticed, and with none left a client is closed', async () => {
  const { a, b, ask, askTwice } = await balanced();
  await once(a.server.close(), 'close');
  expect(await askTwice()).toEqual(['b', 'b']);
  await once(b.server.close(), 'close');
  expect(await ask()).toBe('');
});

test('a server that is not ready gets no new client at once, and loses its old ones after three checks', async () => {
  const { a, ready, balancer, stay, askTwice } = await balanced();
  const socket = await stay();
  ready.delete(a.port);
  await balancer.check();
  await balancer.check();
  expect(await askTwice()).toEqual(['b', 'b']);
  socket.write('still here');
  expect(await once(socket, 'data')).toEqual(['still here']);
  await Promise.all([once(socket, 'close'), balancer.check()]);
});

test('while no server is ready, clients stay and new ones are served', async () => {
  const { ready, balancer, stay, ask } = await balanced();
  const socket = await stay();
  ready.clear();
  for (let round = 0; round < 4; round++) await balancer.check();
  expect(await ask()).toBe('a');
  socket.write('still here');
  expect(await once(socket, 'data')).toEqual(['still here']);
});

test('a server that is taken out loses its clients', async () => {
  const { b, balancer, stay, askTwice } = await balanced();
  const closed = once(await stay(), 'close');
  balancer.setBackends([b]);
  await closed;
  expect(await askTwice()).toEqual(['b', 'b']);
});
