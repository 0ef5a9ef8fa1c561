import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  cluster,
  connect,
  failureOf,
  folderWith,
  inNewNamespace,
  whoIs,
} from '../../test/support/kube-cluster.ts';
import { answer, issue, mockServer } from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Credentials } from './credentials.ts';
import { inClusterConfig, ServiceAccount, typeMeta } from './index.ts';

const as = (user, options) => connect({ ...cluster.config, user }, options);
const accountOf = async (client) => (await whoIs(client)).username.split(':').at(-1);

async function tokensFor(...names) {
  const { client } = await inNewNamespace();
  const tokens = names.map(async (name) => {
    await client.create({ ...typeMeta(ServiceAccount), metadata: { name } });
    return (await client.post(ServiceAccount, { name }, 'token', { spec: {} })).status.token;
  });
  return Promise.all(tokens);
}

describe('tokens', () => {
  it.each([
    ['https://cluster.test', { authorization: 'Bearer secret' }],
    ['http://127.0.0.1:8001', { authorization: 'Bearer secret' }],
    ['http://cluster.test', {}],
  ])('never leave this machine in the clear: %s', async (server, headers) => {
    const config = { server, user: { token: 'secret' } };
    const credentials = new Credentials(config, new ManualClock(), new AbortController().signal);
    expect((await credentials.identity()).headers).toEqual(headers);
  });

  it('presents a token', async () => {
    const [token] = await tokensFor('one');
    expect(await accountOf(as({ token }))).toBe('one');
  });

  it('reads a token file again after a minute', async () => {
    const [one, two] = await tokensFor('one', 'two');
    const tokenFile = join(folderWith({ token: `${one}\n` }), 'token');
    const clock = new ManualClock();
    const client = as({ tokenFile }, { clock });
    expect(await accountOf(client)).toBe('one');
    writeFileSync(tokenFile, two);
    expect(await accountOf(client)).toBe('one');
    await clock.advance(60_000);
    expect(await accountOf(client)).toBe('two');
  });

  it('reads a token file again at once after a 401', async () => {
    const [token] = await tokensFor('one');
    const tokenFile = join(folderWith({ token: 'expired' }), 'token');
    const onResponse = () => writeFileSync(tokenFile, token);
    expect(await accountOf(as({ tokenFile }, { onResponse }))).toBe('one');
  });

  it.each([
    ['missing', (file) => rmSync(file)],
    ['empty', (file) => writeFileSync(file, '')],
  ])('keeps its token while the file is %s, but cannot start that way', async (_state, damage) => {
    const [token] = await tokensFor('one');
    const tokenFile = join(folderWith({ token }), 'token');
    const clock = new ManualClock();
    const client = as({ tokenFile }, { clock });
    await whoIs(client);
    damage(tokenFile);
    await clock.advance(60_000);
    expect(await accountOf(client)).toBe('one');
    expect((await failureOf(whoIs(as({ tokenFile })))).name).toBe('ConfigError');
  });

  it("uses a pod's account, and follows its token", async () => {
    const [one, two] = await tokensFor('one', 'two');
    const folder = folderWith({ token: one, namespace: 'shop\n', 'ca.crt': cluster.config.ca });
    const { hostname, port } = new URL(cluster.config.server);
    const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    const clock = new ManualClock();
    const client = connect(inClusterConfig(env, folder), { clock });
    expect([client.namespace, await accountOf(client)]).toEqual(['shop', 'one']);
    writeFileSync(join(folder, 'token'), two);
    await clock.advance(60_000);
    expect(await accountOf(client)).toBe('two');
    expect(inClusterConfig({ ...env, KUBERNETES_SERVICE_HOST: '::1' }, folder).server).toBe(
      `https://[::1]:${port}`,
    );
    expect(inClusterConfig({}, folder)).toBeUndefined();
  });
});

describe('certificates', () => {
  async function rotating(options) {
    const [first, second] = [await issue('first'), await issue('second')];
    const folder = folderWith(first);
    const user = { certificateFile: join(folder, 'certificate'), keyFile: join(folder, 'key') };
    const server = await mockServer(({ url }, response) => url === '/slow' || answer(response, {}), options);
    const clock = new ManualClock();
    const client = connect({ ...server.config, user }, { clock });
    const presented = () => client.request({ path: '/' }).then(() => server.requests.at(-1).certificateName);
    const replace = (file) => writeFileSync(join(folder, file), second[file]);
    return { server, clock, client, presented, replace };
  }

  it('presents one that is given inline', async () => {
    expect(await whoIs(as(cluster.config.user))).toMatchObject({ username: 'admin' });
  });

  it.each([
    ['HTTP/2', { http1: false }],
    ['HTTP/1.1', { http1: true }],
  ])(
    'moves to a rotated one on %s, and closes the old connection after its requests',
    async (_name, options) => {
      const { server, clock, client, presented, replace } = await rotating(options);
      expect(await presented()).toBe('first');
      await clock.advance(59_000);
      const slow = client.request({ path: '/slow' });
      const { response } = await eventually(() => server.requests[1]);
      ['certificate', 'key'].forEach(replace);
      await clock.advance(1000);
      expect(await presented()).toBe('second');
      answer(response, { done: true });
      expect(await slow).toEqual({ done: true });
      await eventually(() => server.sockets.size === 1);
    },
  );

  it('keeps the old one while only one of the two files has been replaced', async () => {
    const { clock, presented, replace } = await rotating();
    await presented();
    replace('key');
    await clock.advance(60_000);
    expect(await presented()).toBe('first');
    replace('certificate');
    await clock.advance(1000);
    expect(await presented()).toBe('second');
  });

  it('says what is wrong with one that cannot be used', async () => {
    const { certificate } = cluster.config.user;
    await expect(whoIs(as({ certificate }))).rejects.toThrow('or its key is missing');
    await expect(whoIs(as({ certificate, key: (await issue('other')).key }))).rejects.toThrow(
      'does not belong',
    );
  });
});

describe('other identities', () => {
  it('presents a name and password', async () => {
    const { config } = await mockServer(({ headers }, response) => answer(response, headers.authorization));
    const client = connect({ ...config, user: { username: 'ann', password: 'p:ss' } });
    expect(await client.request({ path: '/' })).toBe(`Basic ${btoa('ann:p:ss')}`);
  });

  it('impersonates a user with several groups and extras', async () => {
    const extra = { 'example.test/scope': ['read', 'write'] };
    const impersonate = { user: 'ann', uid: '7', groups: ['one', 'two, three'], extra };
    expect(await whoIs(as({ ...cluster.config.user, impersonate }))).toEqual({
      username: 'ann',
      uid: '7',
      groups: ['one', 'two, three', 'system:authenticated'],
      extra,
    });
  });
});
