import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { folderWith } from '../../../test/support/kube-cluster.ts';
import {
  closedAfterTest,
  createFleet,
  echoed,
  readAll,
  sendConnect,
  soon,
  startCall,
} from '../../../test/support/tunnel.ts';
import { parseAddress, routeByHost, routeToMember } from './addressing.ts';
import { encodePacket, PacketReader } from './packets.ts';
import { MalformedMessage } from './protobuf.ts';

const HASHED = `cluster-${createHash('sha256').update('edge').digest('hex').slice(0, 48)}.open-cluster-management.proxy`;
const API = { member: 'edge', target: { type: 'api-server' } };
const service = (host) => ({ member: 'edge', target: { type: 'address', host, port: 443 } });

async function startWithSocket() {
  const [fleet, path] = [await createFleet(), join(folderWith(), 'edge.sock')];
  const pair = await fleet.startPair({}, { sockets: [{ member: 'edge', path }] });
  const ways = {
    'mutual TLS': () => fleet.openClient(pair.server),
    'a Unix socket': () => closedAfterTest(connect(path)),
  };
  return { fleet, path, ways, ...pair };
}

describe('addresses', () => {
  it.each([
    ['edge:443', API],
    ['EDGE.:443', API],
    ['edge.open-cluster-management-cluster-proxy:443', API],
    [`${HASHED}:443`, API],
    ['web.shop.svc.edge:443', service('web.shop.svc')],
  ])('on the client port, %s names its member', (text, expected) => {
    expect(routeByHost({ names: () => ['other', 'edge'] })(parseAddress(text))).toEqual(expected);
  });

  it.each([
    ['edge:443', API],
    [`${HASHED}:443`, API],
    ['10.96.0.7:443', service('10.96.0.7')],
    ['[fd00::7]:443', service('fd00::7')],
    ['web.shop.svc:443', service('web.shop.svc')],
  ])("on a member's socket, %s is on that member", (text, expected) => {
    expect(routeToMember('edge')(parseAddress(text))).toEqual(expected);
  });

  it.each(['edge', 'edge:0', 'edge:65536', ':443', 'a b:1', 'fd00::7:443'])('%s is none', (text) => {
    expect(parseAddress(text)).toBeUndefined();
  });
});

describe.each(['mutual TLS', 'a Unix socket'])('over %s', (way) => {
  it('CONNECT answers with a head and nothing behind it, and keeps what the client sent early', async () => {
    const socket = (await startWithSocket()).ways[way]();
    socket.end('CONNECT edge:443 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\nearly');
    expect(String(await readAll(socket))).toBe('HTTP/1.1 200 Connection Established\r\n\r\nearly');
  });

  it('gRPC dials, carries data both ways and closes', async () => {
    const call = startCall((await startWithSocket()).ways[way]());
    const { connectId, ...response } = await call.dial('edge:443', -(2n ** 62n) - 1n);
    expect(response).toEqual({ type: 'dial-response', error: '', random: -(2n ** 62n) - 1n });
    const sent = randomBytes(3_000_000);
    call.send({ type: 'data', connectId, data: sent });
    const received = () => Buffer.concat(call.packets.map(({ data }) => data));
    await soon(() => received().length === sent.length);
    expect(received().equals(sent)).toBe(true);
    call.send({ type: 'close-request', connectId });
    expect(await call.status).toBe(0);
    expect(call.packets.at(-1)).toEqual({ type: 'close-response', error: '', connectId });
  });
});

describe('a client that is refused', () => {
  it.each([
    ['CONNECT nowhere:443', 404, 'There is no member nowhere'],
    ['CONNECT a.b.c:443', 404, 'a.b.c names no member. Use MEMBER or SERVICE.NAMESPACE.svc.MEMBER'],
    ['CONNECT other:443', 503, 'Member other is offline: none of its tunnel agents is connected'],
    ['CONNECT edge', 400, 'The target must be HOST:PORT'],
    ['GET /', 405, 'This is a proxy: use CONNECT'],
    ['hello there, server', 400, 'This is neither HTTP CONNECT nor gRPC'],
  ])('for "%s" gets HTTP %d and the reason', async (line, status, reason) => {
    const socket = (await startWithSocket()).ways['mutual TLS']();
    socket.write(`${line} HTTP/1.1\r\n\r\n`);
    const [head, body] = String(await readAll(socket)).split('\r\n\r\n');
    expect([Number(head.split(' ')[1]), body]).toEqual([status, `${reason}\n`]);
  });

  it('over gRPC gets the reason in the answer to its dial, or a status', async () => {
    const open = (await startWithSocket()).ways['mutual TLS'];
    expect(await startCall(open()).dial('other:443', 5n)).toEqual({
      type: 'dial-response',
      error: 'Member other is offline: none of its tunnel agents is connected',
      connectId: 0n,
      random: 5n,
    });
    expect(await startCall(open(), '/AgentService/Connect').status).toBe(12);
  });
});

it("malformed frames from a client close only that client's connection", async () => {
  const { ways, server } = await startWithSocket();
  const open = ways['a Unix socket'];
  const bystander = open();
  await sendConnect(bystander, 'edge:443');

  for (const packet of ['0100000000', '00ffffffff', '00000000020a7f', '00000000010f']) {
    const call = startCall(open());
    await call.dial('edge:443');
    call.stream.write(Buffer.from(packet, 'hex'));
    expect(await call.status).toBe(3);
  }
  for (const bytes of [`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${'\u0001'.repeat(99_000)}`, 'x'.repeat(20_000)]) {
    const socket = open().resume();
    socket.write(bytes);
    await new Promise((resolve) => socket.once('close', resolve));
  }
  expect(await echoed(bystander)).toBe('hello');
  await soon(async () => (await server.metric('connections')) === 1);
  expect(server.failures).toEqual([]);
});

describe('a Unix socket', () => {
  it("is its owner's alone, and is not taken from a process that listens there", async () => {
    const { fleet, path } = await startWithSocket();
    expect(statSync(path).mode & 0o777).toBe(0o600);
    await expect(fleet.startServer({ sockets: [{ member: 'edge', path }] })).rejects.toThrow(
      `Cannot listen on ${path}: another process listens there`,
    );
    await once(closedAfterTest(connect(path)), 'connect');
  });

  it('does not replace a file', async () => {
    const path = join(folderWith(), 'notes');
    writeFileSync(path, 'mine');
    const starting = (await createFleet()).startServer({ sockets: [{ member: 'edge', path }] });
    await expect(starting).rejects.toThrow('it exists and is not a socket');
    expect(statSync(path).size).toBe(4);
  });
});

describe("konnectivity's packets", () => {
  it('a dial has no type on the wire', () => {
    const packet = { type: 'dial-request', protocol: 'tcp', address: 'a:1', random: 300n };
    expect(encodePacket(packet).toString('hex')).toBe('000000000f120d0a037463701203613a3118ac02');
  });

  it('come out as they went in, however the stream is cut', () => {
    const number = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
    const shape = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
    const packet = fc.oneof(
      shape('dial-request', { protocol: fc.string(), address: fc.string(), random: number }),
      shape('dial-response', { error: fc.string({ unit: 'grapheme' }), connectId: number, random: number }),
      shape('data', {
        connectId: number,
        data: fc.uint8Array({ maxLength: 300 }).map((bytes) => Buffer.from(bytes)),
      }),
      shape('close-request', { connectId: number }),
      shape('dial-close', { random: number }),
    );
    const property = fc.property(fc.array(packet), fc.integer({ min: 1, max: 64 }), (packets, step) => {
      const [bytes, reader, read] = [Buffer.concat(packets.map(encodePacket)), new PacketReader(), []];
      for (let at = 0; at < bytes.length; at += step) {
        read.push(...reader.read(bytes.subarray(at, at + step)));
      }
      expect(read).toEqual(packets);
    });
    fc.assert(property, { seed: 6 });
  });

  it('are read from any bytes, or are called malformed', () => {
    const property = fc.property(fc.uint8Array({ maxLength: 40 }), (bytes) => {
      try {
        return Array.isArray(new PacketReader().read(Buffer.from([0, 0, 0, 0, bytes.length, ...bytes])));
      } catch (error) {
        return error instanceof MalformedMessage;
      }
    });
    fc.assert(property, { seed: 6, numRuns: 2000 });
  });
});
