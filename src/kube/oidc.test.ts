import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { connect, failureOf, folderWith, kubectl } from '../../test/support/kube-cluster.ts';
import { answer, authority, mockServer } from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { loadConfig } from './index.ts';

const tokenUntil = (exp) => `header.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.signature`;
const renew = (response) => answer(response, { id_token: tokenUntil(9000), refresh_token: '0o17' });

/** A client at second 1000, whose kubeconfig is a link, with a mock that is both its issuer and its server. */
async function signedInUntil(expiry, respond = renew) {
  const forms = [];
  const { config } = await mockServer(
    (request, response) => {
      if (request.url === '/id/.well-known/openid-configuration') {
        return answer(response, { token_endpoint: `${config.server}/id/token` });
      }
      if (request.url !== '/id/token') return answer(response, request.headers.authorization);
      void text(request).then((form) => {
        forms.push(Object.fromEntries(new URLSearchParams(form)));
        respond(response);
      });
    },
    { http1: true },
  );
  const folder = folderWith({
    'ca.crt': authority.certificate,
    real: `# Mine.
current-context: main
contexts: [{name: main, context: {cluster: main, user: ann}}]
clusters: [{name: main, cluster: {server: "${config.server}", certificate-authority: ca.crt}}]
users:
- {name: other, user: {token: kept}}
- name: ann
  user:
    auth-provider:
      name: oidc
      config:
        idp-issuer-url: ${config.server}/id/
        idp-certificate-authority: ca.crt
        client-id: fleet
        client-secret: secret
        refresh-token: first
        id-token: ${tokenUntil(expiry)}
`,
  });
  const path = join(folder, 'config');
  symlinkSync('real', path);
  const clock = new ManualClock(1_000_000);
  const open = () => connect(loadConfig({ path }), { clock });
  const client = open();
  return { path, forms, clock, open, ask: () => client.request({ path: '/' }) };
}

describe('the oidc auth provider', () => {
  it('presents its ID token, and refreshes it once, shortly before it expires', async () => {
    const { ask, clock, forms } = await signedInUntil(1100);
    expect(await ask()).toBe(`Bearer ${tokenUntil(1100)}`);
    await clock.advance(95_000);
    expect(new Set(await Promise.all([ask(), ask()]))).toEqual(new Set([`Bearer ${tokenUntil(9000)}`]));
    expect(forms).toEqual([
      { grant_type: 'refresh_token', refresh_token: 'first', client_id: 'fleet', client_secret: 'secret' },
    ]);
  });

  it('writes the new tokens where kubectl and the next client find them, and keeps the rest', async () => {
    const { ask, path, open, forms } = await signedInUntil(0);
    await ask();
    const { users } = JSON.parse(await kubectl(['config', 'view', '--raw', '-o', 'json'], path));
    expect(users).toMatchObject([
      { user: { 'auth-provider': { config: { 'id-token': tokenUntil(9000), 'refresh-token': '0o17' } } } },
      { user: { token: 'kept' } },
    ]);
    expect(readFileSync(path, 'utf8')).toMatch(/^# Mine\./);
    expect([lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o600]);
    expect(readdirSync(dirname(path))).toEqual(['ca.crt', 'config', 'real']);
    await open().request({ path: '/' });
    expect(forms).toHaveLength(1);
  });

  it.each([
    ['refuses', (response) => answer(response, { error: 'hunter2' }, 400)],
    ['sends no ID token', (response) => answer(response, { access_token: 'hunter2' })],
    [
      'sends damaged JSON',
      (response) => response.setHeader('content-type', 'application/json').end('hunter2'),
    ],
  ])('asks the user to sign in again when the issuer %s', async (_what, respond) => {
    const { ask } = await signedInUntil(0, respond);
    await expect(ask()).rejects.toThrow(
      /^Cannot refresh the OIDC token of user ann: (?!.*hunter2).+; sign in again$/,
    );
  });

  it('gives up on an issuer that does not answer', async () => {
    const { ask, clock, forms } = await signedInUntil(0, () => {});
    const call = failureOf(ask());
    await eventually(() => forms.length === 1);
    await clock.advance(30_000);
    expect((await call).message).toContain('gave no answer within 30 s');
  });
});
