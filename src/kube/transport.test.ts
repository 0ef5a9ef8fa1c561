import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  cluster,
  configMap,
  connect,
  failureOf,
  folderWith,
  inNewNamespace,
  record,
  whoIs,
} from '../../test/support/kube-cluster.ts';
import {
  answer,
  authority,
  connectProxy,
  frontProxy,
  issue,
  listen,
  mockServer,
  socksProxy,
} from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { ConfigMap } from './index.ts';

const version = { path: '/version' };
const target = new URL(cluster.config.server);
const through = (proxyUrl, rest = {}) => connect({ ...cluster.config, proxyUrl, ...rest });

describe("the server's certificate", () => {
  it('must come from the given authority, unless verification is off', async () => {
    const config = { ...cluster.config, ca: authority.certificate };
    await expect(connect(config).request(version)).rejects.toMatchObject({
      code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
    });
    expect(await connect({ ...config, insecureSkipTlsVerify: true }).request(version)).toHaveProperty(
      'minor',
    );
  });

  it('must name the server, or what tls-server-name says, which is also sent for routing', async () => {
    const pair = await issue('api', ['api.test']);
    const { config } = await mockServer(({ socket }, response) => answer(response, socket.servername), {
      pair,
    });
    for (const tlsServerName of [undefined, 'other.test']) {
      const error = await failureOf(connect({ ...config, tlsServerName }).request(version));
      expect(error.code).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
    }
    expect(await connect({ ...config, tlsServerName: 'api.test' }).request(version)).toBe('api.test');
  });
});

describe('proxies', () => {
  it('tunnels through HTTP CONNECT, with a login and extra headers', async () => {
    const { port, requests } = await connectProxy();
    const client = through(`http://ann:p%40ss@127.0.0.1:${port}`, { proxyHeaders: { 'x-member': 'one' } });
    expect((await whoIs(client)).username).toBe('admin');
    const headers = { 'proxy-authorization': `Basic ${btoa('ann:p@ss')}`, 'x-member': 'one' };
    expect(requests).toMatchObject([{ url: target.host, headers }]);
  });

  it('tunnels through SOCKS5, with a login', async () => {
    const { port, ports } = await socksProxy('ann', 'p@ss');
    expect((await whoIs(through(`socks5://ann:p%40ss@127.0.0.1:${port}`))).username).toBe('admin');
    expect(ports).toEqual([Number(target.port)]);
  });

  it.each([
    ['http', () => connectProxy(407), 'answered HTTP 407'],
    ['socks5', () => socksProxy('ann', 'other'), 'Authentication failed'],
  ])('reports a refusal by a %s proxy, and never its password', async (scheme, start, message) => {
    const { port } = await start();
    const error = await failureOf(through(`${scheme}://ann:hunter2@127.0.0.1:${port}`).request(version));
    expect(error.message).toContain(message);
    expect(inspect(error, { depth: 10 })).not.toContain('hunter2');
  });

  it('refuses a proxy of another scheme', async () => {
    await expect(through('socks4://127.0.0.1').request(version)).rejects.toMatchObject({
      name: 'ConfigError',
    });
  });

  it("uses the environment's proxy, but not for loopback", async () => {
    const { port, requests } = await connectProxy();
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, '');
    vi.stubEnv('https_proxy', `http://127.0.0.1:${port}`);
    await connect().request(version);
    await through(undefined, { server: 'https://api.localhost', tlsServerName: 'localhost' }).request(
      version,
    );
    expect(requests).toMatchObject([{ url: 'api.localhost:443' }]);
  });
});

describe('HTTP/1.1', () => {
  it('writes, watches and deletes through a gateway that serves the API under a path', async () => {
    const { namespace } = await inNewNamespace();
    const { config } = await frontProxy();
    const client = connect({ ...config, namespace });
    const watch = record(client.watch(ConfigMap, { namespace }));
    await watch.seen('alive');
    await client.apply(configMap('web', { text: 'é' }));
    await client.delete(ConfigMap, { name: 'web' }, { dryRun: true });
    expect((await client.get(ConfigMap, { name: 'web' })).data).toEqual({ text: 'é' });
    await client.delete(ConfigMap, { name: 'web' });
    expect((await watch.seen('deleted')).object.metadata.name).toBe('web');
  });

  it('reaches a plain http server, as kubectl proxy is, and keeps the connection', async () => {
    const { port, sockets } = await listen(createHttpServer((_, response) => response.end('ok')));
    const client = connect({ server: `http://127.0.0.1:${port}` });
    expect([await client.request(version), await client.request(version)]).toEqual(['ok', 'ok']);
    expect(sockets.size).toBe(1);
  });

  it('upgrades to a WebSocket on the real API server', async () => {
    const { client, namespace } = await inNewNamespace();
    const { socket, headers } = await client.upgrade('websocket', {
      path: `/api/v1/namespaces/${namespace}/configmaps`,
      query: { watch: true },
      headers: {
        'sec-websocket-version': '13',
        'sec-websocket-key': btoa('sixteen bytes ok'),
        origin: target.origin,
      },
    });
    let frames = '';
    socket.on('data', (bytes) => (frames += bytes));
    expect(headers.upgrade).toBe('websocket');
    await client.create(configMap('web'));
    await eventually(() => frames.includes('"name":"web"'));
    await once(socket.end(), 'close');
  });

  it('says so when the server does not upgrade', async () => {
    await expect(connect().upgrade('websocket', version)).rejects.toThrow('the server did not upgrade');
  });
});

describe('a peer that accepts a connection and says nothing', () => {
  const routes = [
    ['as the server', (address) => ({ server: `https://${address}` })],
    ['as an HTTP proxy', (address) => ({ ...cluster.config, proxyUrl: `http://${address}` })],
    ['as a SOCKS5 proxy', (address) => ({ ...cluster.config, proxyUrl: `socks5://${address}` })],
  ];

  async function dialling(configFor) {
    const { port, sockets } = await listen(createServer((socket) => socket.resume()));
    const clock = new ManualClock();
    const client = connect(configFor(`127.0.0.1:${port}`), { clock });
    const call = failureOf(client.request(version));
    await eventually(() => sockets.size === 1);
    return { client, clock, call, sockets };
  }

  it.each(routes)('%s is given up on after 10 s', async (_role, configFor) => {
    const { clock, call, sockets } = await dialling(configFor);
    await clock.advance(10_000);
    await eventually(() => sockets.size === 0, undefined, { timeoutMs: 5000 });
    expect(await call).toMatchObject({ code: 'ETIMEDOUT', message: expect.stringMatching(/within 10 s$/) });
  });

  it.each(routes)('%s is hung up on when the client closes', async (_role, configFor) => {
    const { client, call, sockets } = await dialling(configFor);
    client.close();
    expect((await call).code).toBe('ECANCELED');
    await eventually(() => sockets.size === 0, undefined, { timeoutMs: 5000 });
  });
});

describe('a process', () => {
  it('stays for its calls, and exits once its clients are idle', async () => {
    const { namespace } = await inNewNamespace();
    const configs = [cluster.config, (await frontProxy()).config];
    const folder = folderWith({
      'main.mjs': `
        import { Client, ConfigMap } from ${JSON.stringify(join(import.meta.dirname, 'index.ts'))};
        for (const config of ${JSON.stringify(configs)}) {
          const client = new Client(config);
          for await (const { type } of client.watch(ConfigMap, { namespace: '${namespace}' }))
            if (type === 'alive') break;
          console.log(await client.request({ path: '/healthz' }));
        }`,
    });
    // Node 20 cannot run TypeScript, so the program is bundled with the test runner's own bundler.
    const { build } = await import('vite');
    await build({
      configFile: false,
      root: folder,
      logLevel: 'silent',
      ssr: { noExternal: true },
      build: { ssr: 'main.mjs', outDir: 'built' },
    });
    const run = promisify(execFile)(process.execPath, [join(folder, 'built/main.mjs')], { timeout: 20_000 });
    expect((await run).stdout).toBe('ok\nok\n');
  });
});
