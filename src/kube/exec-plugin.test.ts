import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { cluster, connect, failureOf, folderWith, whoIs } from '../../test/support/kube-cluster.ts';
import { answer, mockServer } from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';

const apiVersion = 'client.authentication.k8s.io/v1';
const printing = (status) =>
  `printf '%s' '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`;
// The shell puts the number of the run between the quotes.
const numberedToken = (status = {}) => printing({ token: "token-'$RUN'", ...status });

/** A plugin that runs a shell script, and keeps a line for each run. */
function plugin(script, settings = {}) {
  const log = join(folderWith(), 'runs');
  const counted = `printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> "$LOG"; RUN=$(wc -l < "$LOG"); ${script}`;
  const exec = {
    apiVersion,
    command: 'sh',
    args: ['-c', counted],
    env: [{ name: 'LOG', value: log }],
    interactiveMode: 'Never',
    ...settings,
  };
  const runs = () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []);
  return { user: { exec }, runs };
}

async function tokenEcho(user, { refuses = () => false, clock } = {}) {
  const { config } = await mockServer(({ headers: { authorization } }, response) =>
    answer(response, authorization, refuses(authorization) ? 401 : 200),
  );
  const client = connect({ ...config, user }, { clock });
  return { config, client, ask: () => client.request({ path: '/' }) };
}

describe('an exec plugin', () => {
  it('runs once, however many requests wait for it or follow', async () => {
    const { user, runs } = plugin(numberedToken());
    const { ask } = await tokenEcho(user);
    const answers = [...(await Promise.all(Array.from({ length: 20 }, ask))), await ask()];
    expect(new Set(answers)).toEqual(new Set(['Bearer token-1']));
    expect(runs()).toHaveLength(1);
  });

  it('is told about the cluster in KUBERNETES_EXEC_INFO, if it asks', async () => {
    const plain = plugin(numberedToken());
    const asking = plugin(numberedToken(), {
      provideClusterInfo: true,
      clusterExtension: { audience: 'fleet' },
    });
    await (await tokenEcho(plain.user)).ask();
    const { ask, config } = await tokenEcho(asking.user);
    await ask();
    expect(JSON.parse(plain.runs()[0])).toEqual({
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive: false },
    });
    expect(JSON.parse(asking.runs()[0]).spec.cluster).toEqual({
      server: config.server,
      'certificate-authority-data': btoa(config.ca),
      config: { audience: 'fleet' },
    });
  });

  it('runs once more when its token gets a 401, however many requests got one', async () => {
    const { user, runs } = plugin(numberedToken());
    const { ask } = await tokenEcho(user, { refuses: (header) => header === 'Bearer token-1' });
    expect(new Set(await Promise.all(Array.from({ length: 20 }, ask)))).toEqual(new Set(['Bearer token-2']));
    expect(runs()).toHaveLength(2);
  });

  it('does not run for ever when every token is refused', async () => {
    const { user, runs } = plugin(numberedToken());
    await expect(whoIs(connect({ ...cluster.config, user }))).rejects.toMatchObject({ code: 401 });
    expect(runs()).toHaveLength(2);
  });

  it('runs again once its token has expired, and then once for each request', async () => {
    const clock = new ManualClock(Date.parse('2030-01-01T00:00:00Z'));
    const { user } = plugin(numberedToken({ expirationTimestamp: '2030-01-01T00:00:05Z' }));
    const { ask } = await tokenEcho(user, { clock });
    expect([await ask(), await ask()]).toEqual(['Bearer token-1', 'Bearer token-1']);
    await clock.advance(5000);
    expect([await ask(), await ask()]).toEqual(['Bearer token-2', 'Bearer token-3']);
  });

  it('may give a certificate', async () => {
    const { certificate, key } = cluster.config.user;
    const { user } = plugin(printing({ clientCertificateData: certificate, clientKeyData: key }));
    expect((await whoIs(connect({ ...cluster.config, user }))).username).toBe('admin');
  });

  it('does not run when the user has a token as well', async () => {
    const { user, runs } = plugin(numberedToken());
    expect(await (await tokenEcho({ ...user, token: 'given' })).ask()).toBe('Bearer given');
    expect(runs()).toEqual([]);
  });

  it.each([
    [
      'fails',
      'echo hunter2; printf "trying\\nnot signed in\\n" >&2; exit 3',
      {},
      'failed with status 3: not signed in',
    ],
    ['prints something else', 'echo hunter2', {}, 'did not print JSON'],
    ['prints without end', 'exec yes hunter2', {}, 'printed more than 1 MiB'],
    ['gives nothing', printing({}), {}, 'gave neither a token nor a certificate'],
    ['speaks another version', printing({ token: 'hunter2' }), { apiVersion: 'v0' }, 'ExecCredential of v0'],
    ['needs a terminal', '', { interactiveMode: 'Always' }, 'needs a terminal'],
    [
      'is missing',
      '',
      { command: '/absent/login', args: [], installHint: 'Get it\nhere.' },
      'not installed. Get it here.',
    ],
  ])('that %s is reported without its output', async (_problem, script, settings, message) => {
    const error = await failureOf(whoIs(connect({ ...cluster.config, user: plugin(script, settings).user })));
    expect(error).toMatchObject({ name: 'ConfigError', message: expect.stringContaining(message) });
    expect(inspect(error)).not.toContain('hunter2');
  });

  it.each([
    ['after a minute', ({ clock }) => clock.advance(60_000), 'gave no answer within 60 s'],
    ['when the client closes', ({ client }) => client.close(), 'was closed'],
  ])('that hangs is ended %s', async (_when, act, message) => {
    const { user, runs } = plugin('echo $$ >> "$LOG"; exec sleep 100');
    const clock = new ManualClock();
    const { client, ask } = await tokenEcho(user, { clock });
    const call = failureOf(ask());
    const pid = await eventually(() => runs()[1]);
    await act({ clock, client });
    expect((await call).message).toContain(message);
    await eventually(() => !existsSync(`/proc/${pid}`));
  });
});
