import { createHash, generateKeyPairSync, sign, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request as plainRequest } from 'node:http';
import { createServer, request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, issueCertificate } from '../../src/pki/certificates.ts';
import { eventually } from '../../src/testing/index.ts';
import { freePort } from '../../src/testing/ports.ts';
import { spawnTethered } from '../../src/testing/tether.ts';

export const LOGIN = { username: 'reader', password: 'open sesame' };
const HTPASSWD = 'reader:$2b$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy';
const BASIC = `Basic ${Buffer.from(`${LOGIN.username}:${LOGIN.password}`).toString('base64')}`;
const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const INDEX = 'application/vnd.oci.image.index.v1+json';

export const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const json = (value) => Buffer.from(JSON.stringify(value));

export function newSigner() {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return {
    key: publicKey.export({ type: 'spki', format: 'pem' }),
    sign: (bytes) => sign('sha256', bytes, privateKey).toString('base64'),
  };
}

/**
 * Debian's docker-registry, with a private CA. `auth` is `none`, `basic` or `token`. `inside` is a command that
 * runs it in another network namespace, in which `address` is its own.
 */
export async function startRegistry({
  auth = 'none',
  tls = true,
  address = '127.0.0.1',
  storage,
  inside = [],
} = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-registry-'));
  const file = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  const authority = await createAuthority('registry', 1);
  const pair = await issueCertificate(authority, {
    commonName: 'registry',
    hosts: [address],
    usages: ['server'],
    days: 1,
  });
  const tokens = auth === 'token' && (await serveTokens(pair));
  const host = `${address}:${await freePort()}`;
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: storage ?? join(folder, 'data') } },
    http: {
      addr: host,
      ...(tls && { tls: { certificate: file('tls.crt', pair.certificate), key: file('tls.key', pair.key) } }),
    },
    ...(auth === 'basic' && { auth: { htpasswd: { realm: 'test', path: file('htpasswd', HTPASSWD) } } }),
    ...(tokens && {
      auth: {
        token: {
          realm: tokens.realm,
          service: 'test',
          issuer: 'test',
          rootcertbundle: file('ca.crt', authority.certificate),
        },
      },
    }),
  };
  const command = [...inside, 'docker-registry', 'serve', file('config.yml', JSON.stringify(config))];
  const running = spawnTethered('docker-registry', command, join(folder, 'log'));
  const registry = new Registry({
    host,
    tls,
    ca: authority.certificate,
    storage: config.storage.filesystem.rootdirectory,
    tokens,
  });
  registry.stop = async () => {
    await running.kill();
    if (tokens) tokens.close();
    rmSync(folder, { recursive: true, force: true });
  };
  await eventually(() => {
    if (!running.isRunning()) {
      throw new Error('docker-registry has ended; is the Debian package of that name installed?');
    }
    return readFileSync(running.logFile, 'utf8').includes('listening on');
  });
  return registry;
}

async function serveTokens(pair) {
  const encode = (value) => json(value).toString('base64url');
  function issue(name, actions) {
    const now = Math.floor(Date.now() / 1000);
    const header = {
      typ: 'JWT',
      alg: 'ES256',
      x5c: [new X509Certificate(pair.certificate).raw.toString('base64')],
    };
    const signed = `${encode(header)}.${encode({ iss: 'test', aud: 'test', nbf: now - 60, exp: now + 600, access: [{ type: 'repository', name, actions }] })}`;
    return `${signed}.${sign('sha256', Buffer.from(signed), { key: pair.key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
  }
  const server = createServer({ cert: pair.certificate, key: pair.key }, ({ url, headers }, response) => {
    const [, name] = new URL(url, 'https://token').searchParams.get('scope').split(':');
    if (headers.authorization !== BASIC && !name.startsWith('public/')) response.writeHead(401).end();
    else response.end(json({ token: issue(name, ['pull']) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return { host, realm: `https://${host}/token`, issue, close: () => server.close().closeAllConnections() };
}

class Registry {
  constructor(parts) {
    Object.assign(this, parts);
  }

  async #send(repository, method, path, body, type = 'application/octet-stream') {
    const url = new URL(path, `${this.tls ? 'https' : 'http'}://${this.host}/v2/${repository}/`);
    const authorization = this.tokens ? `Bearer ${this.tokens.issue(repository, ['pull', 'push'])}` : BASIC;
    const sent = (this.tls ? request : plainRequest)(url, {
      method,
      ca: this.ca,
      agent: false,
      headers: { authorization, 'content-type': type },
    }).end(body);
    const [response] = await once(sent, 'response');
    const text = Buffer.concat(await response.toArray()).toString();
    if (response.statusCode >= 300) {
      throw new Error(`${method} ${url.pathname}: ${response.statusCode} ${text}`);
    }
    return response.headers;
  }

  async blob(repository, mediaType, bytes, more) {
    const { location } = await this.#send(repository, 'POST', 'blobs/uploads/');
    await this.#send(repository, 'PUT', `${location}&digest=${digestOf(bytes)}`, bytes);
    return { mediaType, digest: digestOf(bytes), size: bytes.length, ...more };
  }

  async manifest(repository, tag, fields) {
    const mediaType = fields.manifests ? INDEX : MANIFEST;
    const bytes = json({ schemaVersion: 2, mediaType, ...fields });
    await this.#send(repository, 'PUT', `manifests/${tag ?? digestOf(bytes)}`, bytes, mediaType);
    return { mediaType, digest: digestOf(bytes), size: bytes.length };
  }

  /** As kwctl pushes one. Gives its manifest's digest. */
  async pushModule(repository, tag, bytes) {
    const config = await this.blob(repository, 'application/vnd.wasm.config.v1+json', json({}));
    const layers = [await this.blob(repository, 'application/vnd.wasm.content.layer.v1+wasm', bytes)];
    return (await this.manifest(repository, tag, { config, layers })).digest;
  }

  /** As cosign 2 stores signatures. `about` is the digest that they are really for. */
  async sign(repository, digest, signers, { annotations = null, about = digest } = {}) {
    const critical = {
      identity: {},
      image: { 'docker-manifest-digest': about },
      type: 'cosign container image signature',
    };
    const payload = json({ critical, optional: annotations });
    const layer = await this.blob(repository, 'application/vnd.dev.cosign.simplesigning.v1+json', payload);
    const layers = signers.map((signer) => ({
      ...layer,
      annotations: { 'dev.cosignproject.cosign/signature': signer.sign(payload) },
    }));
    const config = await this.blob(repository, 'application/vnd.oci.image.config.v1+json', json({}));
    await this.manifest(repository, `${digest.replace(':', '-')}.sig`, { config, layers });
  }

  /** As cosign 3 does. */
  async signWithBundle(repository, digest, signer, predicateType = 'https://sigstore.dev/cosign/sign/v1') {
    const payloadType = 'application/vnd.in-toto+json';
    const payload = json({ subject: [{ digest: { sha256: digest.slice(7) } }], predicateType });
    const sig = signer.sign(
      Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload.toString()}`),
    );
    const bundle = json({
      dsseEnvelope: { payloadType, payload: payload.toString('base64'), signatures: [{ sig }] },
    });
    const layers = [await this.blob(repository, 'application/vnd.dev.sigstore.bundle.v0.3+json', bundle)];
    const config = await this.blob(repository, 'application/vnd.oci.empty.v1+json', json({}));
    await this.manifest(repository, digest.replace(':', '-'), {
      manifests: [await this.manifest(repository, undefined, { config, layers })],
    });
  }

  /** Changes what is stored under a digest, as a failing disk or an intruder would. */
  corrupt(digest, bytes) {
    const hex = digest.slice(7);
    writeFileSync(join(this.storage, 'docker/registry/v2/blobs/sha256', hex.slice(0, 2), hex, 'data'), bytes);
  }
}
