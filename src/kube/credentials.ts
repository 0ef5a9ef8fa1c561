import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { OutgoingHttpHeaders } from 'node:http';
import type { Clock } from './clock.ts';
import { readConfigFile, type ClusterConfig, type UserConfig } from './config.ts';
import { isLoopback } from './dial.ts';
import { ConfigError } from './errors.ts';
import { runExecPlugin } from './exec-plugin.ts';
import { oidcToken } from './oidc.ts';

/** What one request presents. */
export interface Identity {
  headers: OutgoingHttpHeaders;
  certificate: string | undefined;
  key: string | undefined;
}

interface Secrets {
  token?: string | undefined;
  certificate?: string | undefined;
  key?: string | undefined;
  expiresAt?: number | undefined;
}

const REREAD_FILES_MS = 60_000;
const REREAD_BROKEN_FILES_MS = 1000;

/** Keeps a user's current identity. However many requests wait for it, it is fetched one run at a time. */
export class Credentials {
  readonly #config: ClusterConfig;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  #current: { identity: Identity; expiresAt: number } | undefined;
  #fetching: Promise<Identity> | undefined;

  constructor(config: ClusterConfig, clock: Clock, signal: AbortSignal) {
    // Credentials never cross a network in the clear. kubectl too leaves them out for an http server.
    const server = new URL(config.server);
    const isPrivate = server.protocol === 'https:' || (isLoopback(server) && !config.proxyUrl);
    this.#config = isPrivate ? config : { ...config, user: undefined };
    this.#clock = clock;
    this.#signal = signal;
  }

  async identity(): Promise<Identity> {
    if (this.#current && this.#clock.now() < this.#current.expiresAt) return this.#current.identity;
    this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    return this.#fetching;
  }

  /** Forgets an identity that got a 401, unless it was replaced already. Says whether another may be had. */
  reject(identity: Identity): boolean {
    if (this.#current?.identity === identity) this.#current = undefined;
    const { exec, oidc, tokenFile, certificateFile, source } = this.#config.user ?? {};
    return Boolean(exec ?? oidc ?? tokenFile ?? certificateFile ?? source);
  }

  async #fetch(): Promise<Identity> {
    const user = this.#config.user ?? {};
    let stored: Secrets;
    try {
      stored = readSecrets(user.source?.() ?? user);
    } catch (error) {
      // Files are replaced one after the other, and what they held is good until the server says otherwise.
      if (!this.#current) throw error;
      this.#current.expiresAt = this.#clock.now() + REREAD_BROKEN_FILES_MS;
      return this.#current.identity;
    }
    const issued = await this.#issue(user, stored);
    const { certificate, key } = issued?.certificate ? withSoundPair(issued) : stored;
    const authorization = authorizationHeader(issued?.token ?? stored.token, user);
    const identity = { headers: { ...authorization, ...impersonationHeaders(user) }, certificate, key };
    const expiresAt = issued ? (issued.expiresAt ?? Infinity) : this.#clock.now() + REREAD_FILES_MS;
    this.#current = { identity, expiresAt };
    return identity;
  }

  async #issue(user: UserConfig, stored: Secrets): Promise<Secrets | undefined> {
    // As in kubectl, credentials that are given outright win over a plugin.
    if (stored.token ?? stored.certificate ?? user.username) return undefined;
    if (user.exec) return runExecPlugin(user.exec, this.#config, this.#clock, this.#signal);
    return user.oidc && oidcToken(user.oidc, this.#clock, this.#signal);
  }
}

function readSecrets({ token, tokenFile, certificate, certificateFile, key, keyFile }: UserConfig): Secrets {
  const secrets = withSoundPair({
    token: (tokenFile ? readConfigFile(tokenFile, 'the token file') : token)?.trim(),
    certificate:
      certificate ?? (certificateFile && readConfigFile(certificateFile, 'the client certificate')),
    key: key ?? (keyFile && readConfigFile(keyFile, 'the client key')),
  });
  if (tokenFile && !secrets.token) throw new ConfigError(`The token file ${tokenFile} is empty`);
  return secrets;
}

function withSoundPair(secrets: Secrets): Secrets {
  const { certificate, key = '' } = secrets;
  if (certificate === undefined) return secrets;
  try {
    if (new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key))) return secrets;
  } catch (cause) {
    throw new ConfigError('The client certificate or its key is missing, or is not PEM text', { cause });
  }
  throw new ConfigError('The client key does not belong to the client certificate');
}

function authorizationHeader(
  token: string | undefined,
  { username, password = '' }: UserConfig,
): OutgoingHttpHeaders {
  if (token) return { authorization: `Bearer ${token}` };
  return username
    ? { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` }
    : {};
}

function impersonationHeaders({ impersonate }: UserConfig): OutgoingHttpHeaders {
  if (!impersonate) return {};
  const headers: OutgoingHttpHeaders = { 'impersonate-user': impersonate.user };
  if (impersonate.uid) headers['impersonate-uid'] = impersonate.uid;
  if (impersonate.groups?.length) headers['impersonate-group'] = impersonate.groups;
  for (const [key, values] of Object.entries(impersonate.extra ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key).toLowerCase()}`] = values;
  }
  return headers;
}
