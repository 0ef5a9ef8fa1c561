import { readFile, realpath } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { parseDocument, Scalar } from 'yaml';
import { onAbort, type Clock } from './clock.ts';
import { readConfigFile, type UserConfig } from './config.ts';
import type { Route } from './dial.ts';
import { ConfigError, messageOf } from './errors.ts';
import { writePrivateFile } from './files.ts';
import { Http1 } from './http1.ts';
import { valueAt } from './json.ts';
import { readAnswer } from './wire.ts';

type Settings = Partial<Record<string, string>>;
type Scope = Pick<Route, 'clock' | 'signal'>;
type Source = NonNullable<UserConfig['oidc']>;

const RENEW_EARLY_MS = 10_000;
const ISSUER_LIMIT_MS = 30_000;

/**
 * The ID token of kubeconfig's `oidc` auth provider, refreshed if it has expired. The file is the only store:
 * issuers may accept a refresh token just once, and kubectl must find the next one there.
 */
export async function oidcToken(
  source: Source,
  clock: Clock,
  signal: AbortSignal,
): Promise<{ token: string; expiresAt: number }> {
  try {
    const { settings } = await readSettings(source);
    let token = settings['id-token'] ?? '';
    if (expiryOf(token) <= clock.now()) {
      const renewed = await refresh(settings, dirname(source.kubeconfigFile), { clock, signal });
      const { save } = await readSettings(source);
      await save(renewed);
      token = renewed['id-token'];
    }
    return { token, expiresAt: expiryOf(token) };
  } catch (cause) {
    const problem = `Cannot refresh the OIDC token of user ${source.userName}: ${messageOf(cause)}`;
    throw new ConfigError(`${problem}; sign in again`, { cause });
  }
}

async function readSettings({
  kubeconfigFile,
  userName,
}: Source): Promise<{ settings: Settings; save: (changes: Settings) => Promise<void> }> {
  const document = parseDocument(await readFile(kubeconfigFile, 'utf8'), {
    version: '1.1',
    uniqueKeys: false,
  });
  const users = valueAt(document.toJS(), 'users') as unknown[];
  const index = users.findIndex((user) => valueAt(user, 'name') === userName);
  const path = ['user', 'auth-provider', 'config'];
  return {
    settings: valueAt(users[index], ...path) ?? {},
    async save(changes) {
      for (const [key, value] of Object.entries(changes)) {
        // Quoted, so that no token can be taken for a number.
        const quoted = Object.assign(new Scalar(value), { type: Scalar.QUOTE_DOUBLE });
        document.setIn(['users', index, ...path, key], quoted);
      }
      await writePrivateFile(await realpath(kubeconfigFile), document.toString({ lineWidth: 0 }));
    },
  };
}

function expiryOf(token: string): number {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return Number(valueAt(claims, 'exp') ?? 0) * 1000 - RENEW_EARLY_MS;
  } catch {
    // A token that cannot be read is replaced like one that has expired.
    return 0;
  }
}

async function refresh(
  settings: Settings,
  folder: string,
  scope: Scope,
): Promise<Settings & { 'id-token': string }> {
  const { 'idp-issuer-url': issuer, 'refresh-token': refreshToken, 'client-id': clientId } = settings;
  if (!issuer || !refreshToken || !clientId) {
    throw new Error('it has expired, and idp-issuer-url, client-id or refresh-token is missing');
  }
  const { 'idp-certificate-authority-data': caData, 'idp-certificate-authority': caFile } = settings;
  const ca = caData
    ? Buffer.from(caData, 'base64').toString()
    : caFile && readConfigFile(resolve(folder, caFile), "the issuer's CA");

  const provider = await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, ca, scope);
  const form = new URLSearchParams({
    grant_type: 'refresh_token',
    refresh_token: refreshToken,
    client_id: clientId,
  });
  if (settings['client-secret']) form.set('client_secret', settings['client-secret']);
  const answer = await ask(String(valueAt(provider, 'token_endpoint')), ca, scope, form.toString());

  const [idToken, next] = [valueAt(answer, 'id_token'), valueAt(answer, 'refresh_token')];
  if (typeof idToken !== 'string') throw new Error('the issuer sent no id_token');
  return { 'id-token': idToken, 'refresh-token': typeof next === 'string' ? next : refreshToken };
}

async function ask(address: string, ca: string | undefined, scope: Scope, form?: string): Promise<unknown> {
  const url = new URL(address);
  const exchange = new AbortController();
  const { signal } = exchange;
  const unlink = onAbort(scope.signal, () => exchange.abort(scope.signal.reason));
  const cancelTimer = scope.clock.after(ISSUER_LIMIT_MS, () =>
    exchange.abort(new Error(`${url.origin} gave no answer within ${ISSUER_LIMIT_MS / 1000} s`)),
  );
  try {
    const response = await new Http1({ config: { server: url.origin, ca }, clock: scope.clock, signal }).send(
      {
        method: form ? 'POST' : 'GET',
        path: url.pathname + url.search,
        headers: form ? { 'content-type': 'application/x-www-form-urlencoded' } : {},
        body: form,
        signal,
      },
    );
    if (response.status !== 200) throw new Error(`${url.origin} answered HTTP ${response.status}`);
    return await readAnswer(response);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    cancelTimer();
    unlink();
    exchange.abort();
  }
}
