import { getEventListeners } from 'node:events';
import { constants } from 'node:http2';
import { createServer } from 'node:net';
import { describe, expect, it } from 'vitest';
import { cluster, connect, failureOf } from '../../test/support/kube-cluster.ts';
import { answer, listen, mockServer } from '../../test/support/kube-servers.ts';
import { consistently, eventually, ManualClock } from '../testing/index.ts';
import { freePort } from '../testing/ports.ts';
import { Client, ConfigError, ConfigMap } from './index.ts';

const read = { path: '/thing' };
const write = { path: '/thing', method: 'POST', body: {} };
const protocols = [
  ['HTTP/2', { http1: false }],
  ['HTTP/1.1', { http1: true }],
];

/** A client, on a clock that the test moves, of a mock whose first answer is `first`. */
async function failingOnce(first, options) {
  const server = await mockServer(
    (request, response, number) => (number === 1 ? first(response, server) : answer(response, { number })),
    options,
  );
  const clock = new ManualClock(Date.UTC(2030, 0));
  return { ...server, clock, client: connect(server.config, { clock }) };
}

describe('an overloaded server', () => {
  it.each([
    [429, '2'],
    [429, 'Tue, 01 Jan 2030 00:00:02 GMT'],
    [503, '2'],
  ])('gets a write again after a %d, once Retry-After (%s) has passed', async (status, delay) => {
    const { client, clock, requests } = await failingOnce((response) =>
      answer(response, {}, status, { 'retry-after': delay }),
    );
    const call = client.request(write);
    await eventually(() => requests.length === 1);
    const waits = () => consistently(() => requests.length === 1, undefined, { timeoutMs: 100 });
    await waits();
    await clock.advance(1999);
    await waits();
    await eventually(() => clock.advance(100).then(() => requests.length === 2));
    expect(await call).toEqual({ number: 2 });
  });

  it('gets a request again after a 429 that names no delay', async () => {
    const { client, clock, requests } = await failingOnce((response) => answer(response, {}, 429));
    const call = client.request(read);
    await eventually(() => clock.advance(100).then(() => requests.length === 2));
    expect(await call).toEqual({ number: 2 });
  });

  it('is reported at once if the wait would pass the deadline', async () => {
    const { client } = await failingOnce((response) => answer(response, {}, 429, { 'retry-after': '31' }));
    await expect(client.request(read)).rejects.toMatchObject({ name: 'ApiError', code: 429 });
  });

  it('is given up on after ten attempts', async () => {
    const { config, requests } = await mockServer((_, response) =>
      answer(response, {}, 429, { 'retry-after': '0' }),
    );
    await expect(connect(config).request(read)).rejects.toMatchObject({ code: 429 });
    expect(requests).toHaveLength(10);
  });
});

describe('after a failure that leaves the outcome unknown', () => {
  const partly = (response, then) => response.writeHead(200).write('half', () => setImmediate(() => then()));
  const failures = [
    ['the connection drops', (_, server) => server.cut()],
    ['the connection drops on HTTP/1.1', (_, server) => server.cut(), { http1: true }],
    ['the answer is cut short', (response, server) => partly(response, server.cut)],
    [
      'the answer is cut short on HTTP/1.1',
      (response, server) => partly(response, server.cut),
      { http1: true },
    ],
    ['the stream is reset', ({ stream }) => stream.close(constants.NGHTTP2_INTERNAL_ERROR)],
    [
      'the server times out and says to retry',
      (response) => answer(response, {}, 504, { 'retry-after': '0' }),
    ],
  ];

  it.each(failures)('a write is never repeated when %s', async (_what, fail, options) => {
    const { config, requests } = await failingOnce(fail, options);
    expect((await failureOf(connect(config).request(write))).message).toMatch(/^Cannot .+$/);
    expect(requests).toHaveLength(1);
  });

  it.each(failures)('a read is repeated when %s', async (_what, fail, options) => {
    const { config } = await failingOnce(fail, options);
    expect(await connect(config).request(read)).toEqual({ number: 2 });
  });

  it('a write that the server refused unseen is repeated', async () => {
    const { config } = await failingOnce(({ stream }) => stream.close(constants.NGHTTP2_REFUSED_STREAM));
    expect(await connect(config).request(write)).toEqual({ number: 2 });
  });
});

describe.each(protocols)('deadlines and aborts on %s', (_protocol, options) => {
  it.each([
    ['does not start', () => {}],
    ['does not end', (response) => response.writeHead(200).write('half')],
  ])('a call whose answer %s ends at its deadline, and the next one works', async (_what, stall) => {
    const { client, clock, requests, config } = await failingOnce(stall, options);
    const call = failureOf(client.request({ ...read, timeoutMs: 2000 }));
    await eventually(() => requests.length === 1);
    await clock.advance(2000);
    expect(await call).toMatchObject({
      code: 'ETIMEDOUT',
      message: `Cannot GET /thing on mock: no answer from ${config.server} within 2 s`,
    });
    expect(await client.request(read)).toEqual({ number: 2 });
  });

  it('an abort gives its own reason, and the server sees the request end', async () => {
    let hasEnded = false;
    const { client, requests } = await failingOnce(
      (response) => response.on('close', () => (hasEnded = true)),
      options,
    );
    const stop = new AbortController();
    const call = failureOf(client.request({ ...write, signal: stop.signal }));
    await eventually(() => requests.length === 1);
    stop.abort('enough');
    expect(await call).toBe('enough');
    await eventually(() => hasEnded);
  });

  it('a call that is aborted already sends nothing, and a finished one leaves no listener', async () => {
    const { client } = await failingOnce((response) => answer(response, { first: true }), options);
    await expect(client.request({ ...write, signal: AbortSignal.abort() })).rejects.toThrow('aborted');
    const { signal } = new AbortController();
    expect(await client.request({ ...read, signal })).toEqual({ first: true });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  it('closing the client ends its calls and connections, and refuses more', async () => {
    const { client, requests, sockets } = await failingOnce(() => {}, options);
    const call = failureOf(client.request(read));
    await eventually(() => requests.length === 1);
    client.close();
    expect([(await call).code, (await failureOf(client.request(read))).code]).toEqual([
      'ECANCELED',
      'ECANCELED',
    ]);
    await eventually(() => sockets.size === 0);
  });
});

describe('errors are one line', () => {
  it('for a server that cannot be reached', async () => {
    const port = await freePort();
    const server = `https://127.0.0.1:${port}`;
    expect(await failureOf(connect({ name: 'gone', server }).list(ConfigMap))).toMatchObject({
      code: 'ECONNREFUSED',
      message: `Cannot reach gone at ${server}: connect ECONNREFUSED 127.0.0.1:${port}`,
    });
  });

  it('for credentials that are wrong or have expired', async () => {
    const client = connect({ ...cluster.config, user: { token: 'hunter2' } });
    expect((await failureOf(client.list(ConfigMap))).message).toBe(
      'Cannot discover v1 on test: Unauthorized; the credentials are wrong or have expired, so renew them',
    );
  });

  it('for a port that does not speak TLS', async () => {
    const { port } = await listen(createServer((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')));
    const server = `https://127.0.0.1:${port}`;
    expect((await failureOf(connect({ name: 'plain', server }).request(read))).message).toBe(
      `Cannot reach plain at ${server}: TLS failed: wrong version number`,
    );
  });

  it("for a gateway's error page", async () => {
    const { client } = await failingOnce((response) =>
      response.writeHead(502).end('<h1>\n  Bad Gateway\n</h1>'),
    );
    expect((await failureOf(client.request(read))).message).toBe(
      'Cannot GET /thing on mock: HTTP 502 <h1> Bad Gateway </h1>',
    );
  });

  it('for damaged JSON, which is never quoted', async () => {
    const { client } = await failingOnce((response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end('{"password": hunter2'),
    );
    expect((await failureOf(client.request(write))).message).toMatch(
      /: the answer was cut short or is not JSON$/,
    );
  });

  it('for an address that is no URL', () => {
    expect(() => new Client({ server: 'ftp://127.0.0.1' })).toThrow(ConfigError);
  });
});
