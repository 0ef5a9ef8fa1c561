import { constants } from 'node:http2';
import { describe, expect, it } from 'vitest';
import { connect, failureOf, inNewNamespace, record, configMap } from '../../test/support/kube-cluster.ts';
import { answer, mockServer, relay, roundTrips } from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { ConfigMap } from './index.ts';

const write = (client, path) => client.request({ method: 'POST', path, body: {}, timeoutMs: 3_600_000 });

/** A mock that answers everything but `/slow`, with one such write under way. */
async function withSlowWrite(options) {
  const server = await mockServer(({ url }, response) => url === '/slow' || answer(response, {}), options);
  const network = await relay(server.config);
  const clock = new ManualClock();
  const client = connect(network.config, { clock });
  const slow = write(client, '/slow').catch((error) => error);
  const { session, response } = await eventually(() => server.requests[0]);
  async function pass(seconds) {
    for (let passed = 0; passed < seconds; passed += 5) {
      await clock.advance(5000);
      await roundTrips(session);
    }
  }
  return { server, network, clock, client, slow, session, response, pass };
}

// Unlike `close()`, this leaves the mock's side able to send PINGs.
async function goAway(session) {
  session.goaway(constants.NGHTTP2_NO_ERROR, 2 ** 31 - 1);
  await roundTrips(session);
}

describe('PING', () => {
  it('leaves a quiet connection alone while its peer answers', async () => {
    const { slow, response, pass } = await withSlowWrite();
    await pass(60);
    answer(response, { done: true });
    expect(await slow).toEqual({ done: true });
  });

  it('ends the calls on a connection whose peer is dead, and the next call dials again', async () => {
    const { network, clock, client, slow } = await withSlowWrite();
    network.freeze();
    await clock.advance(25_000);
    expect(await slow).toMatchObject({
      code: 'ETIMEDOUT',
      message: expect.stringContaining('stopped answering'),
    });
    expect(await write(client, '/next')).toEqual({});
  });

  it('notices a dead peer after a GOAWAY too', async () => {
    const { network, clock, slow, session } = await withSlowWrite();
    await goAway(session);
    network.freeze();
    await clock.advance(25_000);
    expect((await slow).code).toBe('ETIMEDOUT');
  });

  it('moves a watch from a dead connection to a new one', async () => {
    const { client, namespace } = await inNewNamespace();
    const network = await relay();
    const clock = new ManualClock();
    const watch = record(connect(network.config, { clock }).watch(ConfigMap, { namespace }));
    await watch.seen('alive');
    network.freeze();
    await client.create(configMap('missed'));
    await clock.advance(25_000);
    await watch.seen('failed');
    await clock.advance(100);
    expect((await watch.seen('changed')).object.metadata.name).toBe('missed');
  });
});

describe('a connection that is reset', () => {
  it('under load ends its calls without waiting for a PING, and never with half an answer', async () => {
    const server = await mockServer((_, response, number) => {
      if (number % 25 === 0) network.resetAfterNextBytes();
      response.end('x'.repeat(100_000));
    });
    const network = await relay(server.config);
    const client = connect(network.config, { clock: new ManualClock() });
    const outcomes = new Set();
    const writer = async () => {
      for (let count = 0; count < 30; count++) {
        outcomes.add(
          await write(client, '/').then(
            ({ length }) => length,
            ({ name }) => name,
          ),
        );
      }
    };
    await Promise.all(Array.from({ length: 10 }, writer));
    expect(outcomes).toEqual(new Set([100_000, 'ConnectionError']));
  });
});

describe('GOAWAY', () => {
  it('lets a request under way finish however long it takes, then closes the connection', async () => {
    const { network, slow, session, response, pass } = await withSlowWrite();
    await goAway(session);
    await pass(60);
    answer(response, { done: true });
    expect(await slow).toEqual({ done: true });
    await eventually(() => network.sockets.size === 0);
  });

  it('sends new requests on a new connection', async () => {
    const { server, client, session } = await withSlowWrite();
    await goAway(session);
    await write(client, '/next');
    expect(server.requests[1].session).toBe(server.sessions[1]);
  });

  it('leaves no timer that throws once the connection has closed', async () => {
    const { network, clock, client, slow, session, response } = await withSlowWrite();
    answer(response, {});
    await slow;
    session.close();
    await eventually(() => network.sockets.size === 0);
    await clock.advance(60_000);
    expect(await write(client, '/next')).toEqual({});
  });

  it.each([
    ['a graceful one', constants.NGHTTP2_NO_ERROR],
    ['one with an error', constants.NGHTTP2_INTERNAL_ERROR],
  ])('repeats a write that %s disowns', async (_kind, code) => {
    const { config } = await mockServer((request, response, number) => {
      if (number === 2) request.stream.session.goaway(code, 1);
      else answer(response, { number });
    });
    const client = connect(config);
    await write(client, '/first');
    expect(await write(client, '/second')).toEqual({ number: 3 });
  });

  it('does not repeat a write that the server had accepted', async () => {
    const { config, requests } = await mockServer(({ stream }) =>
      stream.session.goaway(constants.NGHTTP2_INTERNAL_ERROR, stream.id),
    );
    expect((await failureOf(write(connect(config), '/once'))).name).toBe('ConnectionError');
    expect(requests).toHaveLength(1);
  });
});

describe('the stream limit', () => {
  it('opens another connection where a request would wait for a stream', async () => {
    const { server, client } = await withSlowWrite({ settings: { maxConcurrentStreams: 1 } });
    await write(client, '/next');
    expect(server.sessions).toHaveLength(2);
  });

  it('fails at once on a server that allows no stream', async () => {
    const { config } = await mockServer(() => {}, { settings: { maxConcurrentStreams: 0 } });
    await expect(write(connect(config), '/any')).rejects.toThrow('the server takes no requests');
  });
});
