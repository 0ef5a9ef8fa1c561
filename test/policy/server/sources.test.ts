import { once } from 'node:events';
import { createServer as createPlainServer } from 'node:http';
import { createServer } from 'node:https';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createAuthority, issueCertificate } from '../../../src/pki/certificates.ts';
import { eventually } from '../../../src/testing/index.ts';
import { moduleAt, moduleBytes, withSection } from '../../support/policy-modules.js';
import { cel, podOf, startServer } from '../../support/policy-server.js';
import { digestOf, LOGIN, newSigner, startRegistry } from '../../support/registry.js';

const bytes = moduleBytes('no-privileged');
const variant = (name) => withSection(bytes, 'variant', name);
const privileged = podOf('web', { privileged: true });
const trusting = (ca, ...hosts) =>
  Object.fromEntries(hosts.map((host) => [host, [{ type: 'Data', data: ca }]]));
let open, basic, token, plain, access;

beforeAll(async () => {
  [open, basic, token, plain] = await Promise.all(
    [{}, { auth: 'basic' }, { auth: 'token' }, { tls: false }].map(startRegistry),
  );
  const authorities = {
    ...trusting(open.ca, open.host),
    ...trusting(basic.ca, basic.host),
    ...trusting(token.ca, token.host, token.tokens.host),
  };
  access = {
    sources: { insecure_sources: [plain.host], source_authorities: authorities },
    docker: { auths: { [basic.host]: LOGIN, [token.host]: LOGIN } },
  };
  for (const registry of [open, basic, token, plain]) await registry.pushModule('team/safe', 'v1', bytes);
  await token.pushModule('public/safe', 'v1', bytes);
});
afterAll(() => Promise.all([open, basic, token, plain].map((registry) => registry?.stop())));

async function serverWith(options) {
  const server = await startServer({}, options);
  onTestFinished(server.stop);
  /** For each address, `loaded` or why not. */
  server.load = async (...modules) => {
    const states = await server.configure(
      Object.fromEntries(modules.map((module, index) => [`p${index}`, { module }])),
    );
    return modules.map((_module, index) => states[`p${index}`].message ?? states[`p${index}`].state);
  };
  return server;
}
const containing = (...problems) => problems.map((problem) => expect.stringContaining(problem));
const safeOn = ({ host }) => `registry://${host}/team/safe:v1`;

describe('a registry', () => {
  test('is reached with a private CA, basic auth, a token or plain HTTP, by tag or by digest', async () => {
    const server = await serverWith(access);
    const digest = await open.pushModule('team/pinned', undefined, variant('pinned'));
    const modules = [...[open, basic, token, plain].map(safeOn), `${open.host}/team/pinned@${digest}`];
    expect(await server.load(...modules)).toEqual(modules.map(() => 'loaded'));
    for (const index of modules.keys()) {
      expect((await server.review(`p${index}`, privileged)).status.message).toContain('is privileged');
    }
  });

  test('that is not trusted, or wants a login, says so; a login that arrives later is used', async () => {
    const { [open.host]: _dropped, ...source_authorities } = access.sources.source_authorities;
    const server = await serverWith({
      sources: { source_authorities },
      docker: { auths: { [basic.host]: { ...LOGIN, password: 'wrong' } } },
    });
    expect(
      await server.load(...[open, plain, basic, token].map(safeOn), `${token.host}/public/safe:v1`),
    ).toEqual(containing('certificate', 'TLS failed', 'HTTP 401', 'imagePullSecret', 'loaded'));
    server.write('config.json', access.docker);
    await eventually(
      server.report,
      ({ policies }) => policies.p2.state === 'loaded' && policies.p3.state === 'loaded',
    );
    expect(server.log).not.toMatch(/wrong"|sesame/);
  });

  test('that sends what does not match its digest, or is no module, affects only that policy', async () => {
    const server = await serverWith(access);
    await open.pushModule('team/swapped', 'v1', variant('first'));
    open.corrupt(digestOf(variant('first')), variant('other'));
    const pinned = await open.pushModule('team/repinned', 'v1', variant('pin'));
    open.corrupt(
      pinned,
      JSON.stringify({ schemaVersion: 2, config: { digest: digestOf(bytes) }, layers: [] }),
    );
    await open.pushModule('team/short', 'v1', bytes.subarray(0, 1000));
    await open.pushModule('team/text', 'v1', Buffer.from('hello'));
    await open.manifest('team/image', 'v1', {
      config: await open.blob('team/image', 'application/vnd.oci.image.config.v1+json', Buffer.from('{}')),
      layers: [],
    });
    const modules = [
      'swapped:v1',
      `repinned@${pinned}`,
      'short:v1',
      'text:v1',
      'image:v1',
      'safe:v2',
      'safe:v1',
    ].map((name) => `${open.host}/team/${name}`);
    expect(await server.load(...modules)).toEqual(
      containing(
        'has another digest',
        'has another digest',
        'is cut short',
        'is not WebAssembly',
        'no WebAssembly layer',
        'has no v2',
        'loaded',
      ),
    );
    expect((await server.review('p6', privileged)).status.message).toContain('is privileged');
  });

  test('is asked again for a module that was missing, and for latest, but not for a tag that is stored', async () => {
    const registry = await startRegistry({ tls: false });
    onTestFinished(registry.stop);
    const options = { sources: { insecure_sources: [registry.host] } };
    const first = await serverWith(options);
    const modules = ['v1', 'latest'].map((tag) => `${registry.host}/late:${tag}`);
    expect(await first.load(...modules)).toEqual(containing('has no v1', 'has no latest'));
    for (const tag of ['v1', 'latest']) await registry.pushModule('late', tag, bytes);
    await eventually(
      first.report,
      ({ policies }) => policies.p0.state === 'loaded' && policies.p1.state === 'loaded',
    );

    await registry.stop();
    const second = await serverWith({
      ...options,
      env: { KUBEWARDEN_POLICIES_DOWNLOAD_DIR: `${first.folder}/store` },
    });
    expect(await second.load(...modules)).toEqual(containing('loaded', 'ECONNREFUSED'));
  });
});

test('a module comes over HTTPS, HTTP or from a file, within limits', async () => {
  const authority = await createAuthority('web', 1);
  const pair = await issueCertificate(authority, {
    commonName: 'web',
    hosts: ['127.0.0.1'],
    usages: ['server'],
    days: 1,
  });
  const logins = [];
  function handle({ url, headers }, response) {
    logins.push(`${url} ${headers.authorization ?? 'none'}`);
    const location = {
      '/moved': '/safe',
      '/away': `http://${hosts[1]}/safe`,
      '/round': '/round',
      '/across': `https://${hosts[0]}/safe?there`,
    }[url];
    if (location) response.writeHead(302, { location }).end();
    else if (url === '/huge') response.writeHead(200, { 'content-length': 2 ** 30 }).write('x');
    else if (url === '/cut') {
      response.writeHead(200, { 'content-length': bytes.length }).write('x', () => response.destroy());
    } else response.writeHead(url.startsWith('/safe') ? 200 : 404).end(bytes);
  }
  const webs = [createServer({ cert: pair.certificate, key: pair.key }, handle), createPlainServer(handle)];
  await Promise.all(webs.map((web) => once(web.listen(0, '127.0.0.1'), 'listening')));
  onTestFinished(() => webs.forEach((web) => web.close().closeAllConnections()));
  const hosts = webs.map((web) => `127.0.0.1:${web.address().port}`);

  const server = await serverWith({
    sources: { source_authorities: trusting(authority.certificate, hosts[0]) },
  });
  const secure = ['moved', 'away', 'round', 'huge', 'cut', 'gone?signature=secret'].map(
    (path) => `https://${hosts[0]}/${path}`,
  );
  const states = await server.load(
    ...secure,
    `http://me:secret@${hosts[1]}/across`,
    moduleAt('probe'),
    'file:///nonexistent',
    'file:///dev/zero',
    'ftp://a',
  );
  expect(states).toEqual(
    containing(
      'loaded',
      'which is not HTTPS',
      'more than 5 times',
      'larger than 128 MiB',
      'cut short',
      'HTTP 404',
      'loaded',
      'loaded',
      'no such file',
      'not a file',
      'its scheme',
    ),
  );
  expect(states.join()).not.toContain('secret');
  expect(logins).toEqual(expect.arrayContaining(['/across Basic bWU6c2VjcmV0', '/safe?there none']));
});

describe('signatures', () => {
  const [alice, bob, carol] = [newSigner(), newSigner(), newSigner()];
  const by = ({ key }, more) => ({ kind: 'pubKey', key, ...more });
  const at = (name) => `${open.host}/signed/${name}:v1`;
  const digests = {};

  beforeAll(async () => {
    for (const name of ['unsigned', 'alice', 'all', 'borrowed', 'bundled', 'attested']) {
      digests[name] = await open.pushModule(`signed/${name}`, 'v1', variant(name));
    }
    await open.sign('signed/alice', digests.alice, [alice]);
    await open.sign('signed/all', digests.all, [alice, bob, carol], { annotations: { env: 'prod' } });
    await open.sign('signed/borrowed', digests.borrowed, [alice], { about: digests.alice });
    await open.signWithBundle('signed/bundled', digests.bundled, alice);
    await open.signWithBundle('signed/attested', digests.attested, alice, 'https://example.com/scan');
  });

  test('a module runs only if the key has signed that very module', async () => {
    const server = await serverWith({
      ...access,
      verification: { apiVersion: 'v1', allOf: [by(alice, { owner: 'Alice' })] },
    });
    const lacks = 'cannot be verified: it lacks the signature of Alice';
    expect(
      await server.load(
        ...['alice', 'bundled', 'unsigned', 'borrowed', 'attested'].map(at),
        moduleAt('probe'),
      ),
    ).toEqual(containing('loaded', 'loaded', lacks, lacks, lacks, 'only a registry holds signatures'));
    expect((await server.review('p2', podOf('harmless'))).allowed).toBe(false);
  });

  test('a stricter config stops a module that ran before, though it is stored', async () => {
    const server = await serverWith({
      ...access,
      verification: { apiVersion: 'v1', anyOf: { signatures: [by(alice), by(bob)] } },
    });
    expect(await server.load(at('alice'), at('all'))).toEqual(['loaded', 'loaded']);
    server.write('verification.yml', {
      apiVersion: 'v1',
      anyOf: { minimumMatches: 2, signatures: [by(alice), by(bob, { annotations: { env: 'prod' } })] },
    });
    await eventually(
      server.report,
      ({ policies }) => policies.p0.state === 'failed' && policies.p1.state === 'loaded',
    );
    expect((await server.review('p0', podOf('harmless'))).status.message).toContain(
      'it has 1 of the signatures in anyOf, and needs 2',
    );
  });

  test.each([
    [
      { allOf: [by(alice), { kind: 'githubAction', owner: 'a' }] },
      'the keyless kind githubAction is not supported',
    ],
    [
      { anyOf: { signatures: [by(alice), { kind: 'genericIssuer' }] } },
      'the keyless kind genericIssuer is not supported',
    ],
    [{ allOf: [by({ key: 'text' })] }, 'allOf[0].key is not a public key'],
    [{ allOf: [] }, 'neither allOf nor anyOf'],
  ])('a config that cannot be used lets no module run: %#', async (config, problem) => {
    const server = await serverWith({ ...access, verification: { apiVersion: 'v1', ...config } });
    expect(await server.configure({ signed: { module: at('alice') }, native: cel('true') })).toMatchObject({
      signed: { state: 'failed', message: expect.stringContaining(problem) },
      native: { state: 'loaded' },
    });
  });

  test('a policy can ask about images and their signatures', async () => {
    const server = await serverWith(access);
    await server.configure({ probe: { module: moduleAt('probe'), hostCapabilities: ['oci/*'] } });
    async function ask(operation, payload) {
      const { message } = (await server.raw('probe', { action: 'ask', namespace: 'oci', operation, payload }))
        .status;
      return message.startsWith('error: ') ? message : JSON.parse(message);
    }
    const config = await open.blob(
      'web',
      'application/vnd.oci.image.config.v1+json',
      Buffer.from('{"os":"linux"}'),
    );
    const image = await open.manifest('web', undefined, { config, layers: [] });
    const index = await open.manifest('web', 'v1', { manifests: [image] });
    expect(await ask('v1/manifest_digest', `${open.host}/web:v1`)).toEqual({ digest: index.digest });
    expect(await ask('v1/oci_manifest', `${open.host}/web:v1`)).toMatchObject({
      schemaVersion: 2,
      manifests: [image],
    });
    expect(await ask('v1/oci_manifest_config', `${open.host}/web:v1`)).toMatchObject({
      digest: image.digest,
      manifest: { config },
      config: { os: 'linux' },
    });

    const check = { image: at('all'), pub_keys: [alice.key, bob.key], annotations: { env: 'prod' } };
    const type = 'SigstorePubKeyVerify';
    expect(await ask('v2/verify', { type, ...check })).toEqual({ is_trusted: true, digest: digests.all });
    expect(await ask('v1/verify', { [type]: check })).toEqual({ is_trusted: true, digest: digests.all });
    for (const change of [{ annotations: { env: 'test' } }, { image: at('alice'), annotations: null }]) {
      expect(await ask('v2/verify', { type, ...check, ...change })).toContain('is not signed with every one');
    }
    expect(await ask('v2/verify', { type, ...check, pub_keys: [] })).toContain('error: ');
    expect(await ask('v2/verify', { type: 'SigstoreKeylessVerify' })).toContain(
      'SigstoreKeylessVerify is not supported',
    );
  });
});
