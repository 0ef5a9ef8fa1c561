import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { Agent, createServer, get } from 'node:http';
import { duplexPair } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  API_SERVER,
  createFleet,
  echoed,
  flood,
  openTcp,
  readAll,
  sendConnect,
  serveTcp,
  soon,
} from '../../../test/support/tunnel.ts';

const MIB = 1024 * 1024;

/** A tunnel whose API server is a TCP server that the test plays. */
async function startWithTarget(onSocket) {
  const fleet = await createFleet();
  const target = await serveTcp(onSocket);
  const open = ({ type }) => openTcp(type === 'api-server' ? target.port : fleet.echo.port);
  const pair = await fleet.startPair({ open });
  async function viaConnect() {
    const socket = fleet.openClient(pair.server);
    expect(await sendConnect(socket, 'edge:443')).toBe(200);
    return socket;
  }
  const ways = { dial: () => pair.server.dial('edge', API_SERVER), CONNECT: viaConnect };
  return { fleet, target, ways, ...pair };
}

describe.each(['dial', 'CONNECT'])('a connection by %s', (way) => {
  it('still receives after the client has ended its direction', async () => {
    const { ways, server } = await startWithTarget(async (socket) => socket.end(await readAll(socket)));
    const [connection, sent] = [await ways[way](), randomBytes(MIB)];
    connection.end(sent);
    expect((await readAll(connection)).equals(sent)).toBe(true);
    await soon(async () => (await server.metric('connections')) === 0);
  });

  it('still sends after the target has ended its direction', async () => {
    let received = Promise.resolve();
    const { ways } = await startWithTarget((socket) => (received = readAll(socket.end('done'))));
    const connection = await ways[way]();
    expect(String(await readAll(connection))).toBe('done');
    connection.end('afterwards');
    expect(String(await received)).toBe('afterwards');
  });

  it('fails, and does not end, when the target aborts', async () => {
    const { ways } = await startWithTarget((socket) => socket.on('data', () => socket.resetAndDestroy()));
    const connection = await ways[way]();
    connection.write('x');
    await expect(readAll(connection)).rejects.toMatchObject({ code: 'ECONNRESET' });
  });

  it.each(['agent', 'server'])('fails at both ends when the %s is cut off', async (end) => {
    const tunnel = await startWithTarget(() => {});
    const connection = await tunnel.ways[way]();
    await soon(() => tunnel.target.sockets.size === 1);
    const outcomes = Promise.allSettled([connection, ...tunnel.target.sockets].map(readAll));
    await tunnel[end].scope.stop();
    expect((await outcomes).map(({ reason }) => reason?.code)).toEqual(['ECONNRESET', 'ECONNRESET']);
  });
});

describe('a tunnel', () => {
  it('aborts the target when the client does', async () => {
    let received;
    const { ways } = await startWithTarget((socket) => (received = readAll(socket)));
    const connection = await ways.dial();
    await soon(() => received !== undefined);
    connection.destroy();
    await expect(received).rejects.toMatchObject({ code: 'ECONNRESET' });
  });

  it('carries more than its windows both ways at once', async () => {
    const { server } = await (await createFleet()).startPair();
    const sent = randomBytes(12 * MIB);
    const echoes = Array.from({ length: 4 }, async () => {
      const connection = await server.dial('edge', API_SERVER);
      return (await readAll(connection.end(sent))).equals(sent);
    });
    expect(await Promise.all(echoes)).toEqual([true, true, true, true]);
  });

  it('slows only the connections whose readers have stalled, and lets those go on later', async () => {
    const { ways, server, target } = await startWithTarget(flood);
    const stalled = await Promise.all(Array.from({ length: 16 }, ways.dial));
    await soon(async () => (await server.metric('unread_bytes')) > 16 * MIB);
    await soon(() => stalled.every(({ readableLength }) => readableLength > 0));

    const [other, sent] = [await server.dial('edge', { type: 'gateway' }), randomBytes(MIB)];
    expect((await readAll(other.end(sent))).equals(sent)).toBe(true);

    let received = 0;
    stalled[0].on('data', (chunk) => (received += chunk.length));
    await soon(() => received > 9 * MIB);
    for (const connection of stalled) connection.destroy();
    await soon(() => target.sockets.size === 0);
    expect(await server.metric('unread_bytes')).toBe(0);
  });

  it('refuses new connections while too much is unread, and takes them again afterwards', async () => {
    const open = async () => {
      const [near, far] = duplexPair();
      far.write(Buffer.alloc(MIB));
      return near;
    };
    const { server } = await (await createFleet()).startPair({ open });
    const stalled = [];
    async function fill() {
      for (let count = 0; count < 2000; count++) stalled.push(await server.dial('edge', API_SERVER));
    }
    await expect(fill()).rejects.toMatchObject({ code: 'Overloaded', message: /unread/ });
    for (const connection of stalled) connection.destroy();
    await expect(server.dial('edge', API_SERVER)).resolves.toBeDefined();
  });

  it('survives more aborts in a row than nghttp2 allows by default', async () => {
    const open = async () => duplexPair()[0];
    const fleet = await createFleet();
    const { server } = await fleet.startPair({
      open: (target) => (target.type === 'gateway' ? open() : openTcp(fleet.echo.port)),
    });
    const bystander = await server.dial('edge', API_SERVER);
    for (let round = 0; round < 8; round++) {
      const dials = Array.from({ length: 200 }, () => server.dial('edge', { type: 'gateway' }));
      for (const connection of await Promise.all(dials)) connection.destroy();
    }
    expect(await echoed(bystander)).toBe('hello');
  });

  it('delivers what a target has sent in full, though the agent has gone since', async () => {
    const sent = randomBytes(2 * MIB);
    const { ways, agent, server } = await startWithTarget((socket) => socket.resume().end(sent));
    const connection = (await ways.dial()).end();
    await agent.scope.stop(60_000);
    await soon(async () => (await server.metric('agents')) === 0);
    expect((await readAll(connection)).equals(sent)).toBe(true);
  });

  it('serves as a kept-alive connection of node:http', async () => {
    const web = createServer((request, response) => response.end(request.url));
    const { ways, agent } = await startWithTarget((socket) => web.emit('connection', socket));
    const pool = new Agent({ keepAlive: true, timeout: 60_000 });
    pool.createConnection = (_options, deliver) =>
      void ways.dial().then((socket) => deliver(null, socket), deliver);
    onTestFinished(() => pool.destroy());
    for (const path of ['/first', '/second']) {
      const [response] = await once(get({ agent: pool, path }), 'response');
      expect(String(await readAll(response))).toBe(path);
      await soon(() => Object.keys(pool.freeSockets).length === 1);
    }
    expect(agent.targets).toHaveLength(1);
  });
});
