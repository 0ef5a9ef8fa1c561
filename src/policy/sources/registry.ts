import { createHash } from 'node:crypto';
import { z } from 'zod';
import { oneLine } from '../../kube/errors.ts';
import { valueAt } from '../../kube/json.ts';
import { parseAs } from '../schema.ts';
import { hostOf, type Access } from './access.ts';
import { download, mayFollow, type Download } from './download.ts';
import type { ImageReference } from './reference.ts';

const MANIFEST_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');
export const DOCUMENT_LIMIT_BYTES = 4 * 1024 * 1024;

const descriptor = z.looseObject({
  mediaType: z.string().optional(),
  digest: z.string().regex(/^sha(256|512):[\da-f]{64,128}$/),
  annotations: z.record(z.string(), z.string()).nullish(),
  platform: z.looseObject({ os: z.string(), architecture: z.string() }).nullish(),
});
const manifestSchema = z.looseObject({
  config: descriptor.optional(),
  layers: z.array(descriptor).nullish(),
  manifests: z.array(descriptor).nullish(),
});

export type Descriptor = z.infer<typeof descriptor>;
export interface Manifest {
  digest: string;
  content: z.infer<typeof manifestSchema>;
}

/** One repository of an OCI registry. All that it gives has been checked against its digest. */
export class Repository {
  readonly #reference: ImageReference;
  readonly #host: string;
  readonly #access: Access;
  readonly #signal: AbortSignal;
  #scheme: string | undefined;
  #authorization: string | undefined;

  constructor(reference: ImageReference, access: Access, signal: AbortSignal) {
    this.#reference = reference;
    this.#host = hostOf(reference.registry);
    this.#access = access;
    this.#signal = signal;
  }

  /** By default the one that the reference names. */
  async manifest(name = this.#reference.digest ?? this.#reference.tag): Promise<Manifest> {
    const manifest = await this.findManifest(name);
    if (!manifest) throw new Error(`${this.#host} has no ${name} in ${this.#reference.repository}`);
    return manifest;
  }

  async findManifest(name: string): Promise<Manifest | undefined> {
    const answer = await this.#get(`manifests/${name}`, DOCUMENT_LIMIT_BYTES, MANIFEST_TYPES);
    if (!answer) return undefined;
    if (name.includes(':')) checkDigest(answer.body, name);
    const content = parseAs(manifestSchema, jsonIn(answer.body), `${this.#host} sent no manifest`);
    return { digest: name.includes(':') ? name : digestOf(answer.body), content };
  }

  /** The manifests that name this one as their subject. A registry without that API keeps them under a tag. */
  async referrers(digest: string): Promise<Descriptor[]> {
    const answer =
      (await this.#get(`referrers/${digest}`, DOCUMENT_LIMIT_BYTES, MANIFEST_TYPES)) ??
      (await this.#get(`manifests/${digest.replace(':', '-')}`, DOCUMENT_LIMIT_BYTES, MANIFEST_TYPES));
    return (answer && manifestSchema.safeParse(jsonIn(answer.body)).data?.manifests) ?? [];
  }

  async blob({ digest }: Descriptor, limitBytes: number): Promise<Buffer> {
    const answer = await this.#get(`blobs/${digest}`, limitBytes);
    if (!answer) throw new Error(`${this.#host} has lost the blob ${digest}`);
    checkDigest(answer.body, digest);
    return answer.body;
  }

  /** Undefined for a 404. */
  async #get(path: string, limitBytes: number, accept?: string): Promise<Download | undefined> {
    const send = (scheme: string): Promise<Download> => {
      const url = new URL(`${scheme}://${this.#host}/v2/${this.#reference.repository}/${path}`);
      const options = { access: this.#access, signal: this.#signal, authorization: this.#authorization };
      return download(url, { ...options, limitBytes, accept }).then(
        (answer) => ((this.#scheme = scheme), answer),
      );
    };
    const mayBePlain = !this.#scheme && this.#access.insecure.includes(this.#host);
    let answer = await (mayBePlain ? send('https').catch(() => send('http')) : send(this.#scheme ?? 'https'));
    if (answer.status === 401) {
      this.#authorization = await this.#logIn(answer.headers['www-authenticate'] ?? '');
      if (this.#authorization) answer = await send(this.#scheme ?? 'https');
    }
    if (answer.status === 404) return undefined;
    if (answer.status === 200) return answer;
    throw this.#refusal(this.#host, answer);
  }

  async #logIn(challenge: string): Promise<string | undefined> {
    const login = valueAt(this.#access.logins, this.#host) as string | undefined;
    const basic = login && `Basic ${login}`;
    if (!/^bearer /i.test(challenge)) return basic;
    const parameter = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? '';
    const realm = URL.canParse(parameter('realm')) ? new URL(parameter('realm')) : undefined;
    if (!realm || !mayFollow(new URL(`${this.#scheme}://${this.#host}`), realm, this.#access)) {
      throw new Error(`${this.#host} names no HTTPS address to get a token from`);
    }
    if (parameter('service')) realm.searchParams.set('service', parameter('service'));
    realm.searchParams.set('scope', `repository:${this.#reference.repository}:pull`);
    const options = { access: this.#access, signal: this.#signal, limitBytes: DOCUMENT_LIMIT_BYTES };
    const answer = await download(realm, { ...options, authorization: basic });
    const token = ['token', 'access_token'].map((field) => valueAt(jsonIn(answer.body), field)).find(Boolean);
    if (answer.status !== 200 || typeof token !== 'string') throw this.#refusal(realm.host, answer);
    return `Bearer ${token}`;
  }

  #refusal(host: string, { status, body }: Download): Error {
    const errors = valueAt(jsonIn(body), 'errors');
    const said = Array.isArray(errors) ? valueAt(errors[0], 'message') : undefined;
    const detail = typeof said === 'string' ? ` (${oneLine(said).slice(0, 200)})` : '';
    const advice =
      status === 401 || status === 403
        ? `; check the name, and the login for ${this.#host} in the server's imagePullSecret`
        : '';
    return new Error(`${host} answered HTTP ${status}${detail}${advice}`);
  }
}

export function digestOf(bytes: Uint8Array, algorithm = 'sha256'): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
}

export function hasDigest(bytes: Uint8Array, digest: string): boolean {
  return digestOf(bytes, digest.split(':')[0]) === digest;
}

function checkDigest(bytes: Uint8Array, digest: string): void {
  if (!hasDigest(bytes, digest)) throw new Error(`what was sent for ${digest} has another digest`);
}

/** Undefined for what is not JSON. */
export function jsonIn(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
