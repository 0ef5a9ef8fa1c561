import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { cluster, connect, folderWith, kubectl, whoIs } from '../../test/support/kube-cluster.ts';
import { ConfigError, loadConfig, loadKubeconfig, stringifyYaml } from './index.ts';
import { formatKubeconfig } from './write-kubeconfig.ts';

const server = 'https://127.0.0.1:1';

function kubeconfig({ name = 'main', cluster: clusterFields = { server }, user = {} } = {}) {
  return stringifyYaml({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: clusterFields }],
    users: [{ name, user }],
  });
}

const load = (content, context) =>
  loadConfig({ path: join(folderWith({ config: content }), 'config'), context });

describe('finding a kubeconfig', () => {
  it('merges the files in KUBECONFIG as kubectl does: the first to define a name wins, whole', async () => {
    const folder = folderWith({
      empty: '',
      first: stringifyYaml({
        contexts: [{ name: 'mixed', context: { cluster: 'second', user: 'second', namespace: 'shop' } }],
        users: [{ name: 'second', user: { token: 'first' } }],
      }),
      second: `${kubeconfig({ name: 'second', user: { token: 'second', as: 'other' } })}current-context: mixed\n`,
      third: kubeconfig({ name: 'third' }),
    });
    const KUBECONFIG = ['empty', 'absent', 'first', 'second', 'third']
      .map((name) => join(folder, name))
      .join('::');
    const merged = loadKubeconfig({ env: { KUBECONFIG } });
    const theirs = JSON.parse(
      await kubectl(['config', 'view', '--raw', '--minify', '-o', 'json'], KUBECONFIG),
    );
    expect(merged.contexts).toEqual(['mixed', 'second', 'third']);
    expect(merged.config()).toMatchObject({ name: theirs['current-context'], namespace: 'shop', server });
    expect(merged.config().user).toEqual(theirs.users[0].user);
  });

  it("prefers the given file, then KUBECONFIG, then the home folder's, to a pod's account", () => {
    const HOME = folderWith({
      given: kubeconfig({ name: 'given' }),
      listed: kubeconfig({ name: 'listed' }),
      '.kube/config': kubeconfig({ name: 'home' }),
    });
    const inPod = { HOME, KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '1' };
    const env = { ...inPod, KUBECONFIG: join(HOME, 'listed') };
    const choices = [{ env, path: join(HOME, 'given') }, { env }, { env: inPod }];
    expect(choices.map((options) => loadConfig(options).name)).toEqual(['given', 'listed', 'home']);
  });

  it('takes each path as relative to the file that holds it', async () => {
    const { ca, user } = cluster.config;
    const folder = folderWith({
      'clusters/config': stringifyYaml({
        clusters: [
          { name: 'main', cluster: { server: cluster.config.server, 'certificate-authority': 'ca.crt' } },
        ],
      }),
      'clusters/ca.crt': ca,
      'users/config': kubeconfig({ user: { 'client-certificate': 'pki/me.crt', 'client-key': '../me.key' } }),
      'users/pki/me.crt': user.certificate,
      'me.key': user.key,
    });
    const KUBECONFIG = `${folder}/clusters/config:${folder}/users/config`;
    expect((await whoIs(connect(loadConfig({ env: { KUBECONFIG } })))).username).toBe('admin');
  });
});

describe('reading a kubeconfig', () => {
  it('reads every setting of a cluster and a user', () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'fleet' } }];
    const exec = {
      apiVersion: 'v',
      args: ['get'],
      env: [{ name: 'A', value: 'b' }],
      provideClusterInfo: true,
    };
    const folder = folderWith({
      config: kubeconfig({
        cluster: {
          server: '127.0.0.1:1',
          'tls-server-name': 'api.test',
          'proxy-url': 'socks5://127.0.0.1:2',
          'insecure-skip-tls-verify': true,
          extensions,
        },
        user: {
          tokenFile: 'token',
          username: 'ann',
          password: 'secret',
          as: 'bob',
          'as-uid': '7',
          'as-groups': ['a', 'b'],
          'as-user-extra': { scope: ['x'] },
          exec: { ...exec, command: './bin/login' },
        },
      }),
    });
    expect(loadConfig({ path: join(folder, 'config') })).toMatchObject({
      server,
      tlsServerName: 'api.test',
      proxyUrl: 'socks5://127.0.0.1:2',
      insecureSkipTlsVerify: true,
      user: {
        tokenFile: join(folder, 'token'),
        username: 'ann',
        password: 'secret',
        impersonate: { user: 'bob', uid: '7', groups: ['a', 'b'], extra: { scope: ['x'] } },
        exec: { ...exec, command: join(folder, 'bin/login'), clusterExtension: { audience: 'fleet' } },
      },
    });
  });

  it('leaves a bare command to be found on PATH', () => {
    expect(
      load(kubeconfig({ user: { exec: { apiVersion: 'v', command: 'login' } } })).user.exec.command,
    ).toBe('login');
  });

  it('reads back what formatKubeconfig writes, also as PowerShell saves it', async () => {
    const text = formatKubeconfig({ on: { ...cluster.config, namespace: '123' } });
    const config = load(Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(config).toMatchObject({ name: 'on', namespace: '123' });
    expect((await whoIs(connect(config))).username).toBe('admin');
  });

  it.each([
    ['an unknown context', () => load(kubeconfig(), 'other'), /no context "other" .*; it has main$/],
    ['no current context', () => load('contexts: []'), /has no current context/],
    [
      'no file',
      () => loadConfig({ env: { HOME: folderWith() } }),
      /There is no kubeconfig at .*\.kube\/config/,
    ],
    ['a missing file', () => loadConfig({ path: join(folderWith(), 'absent') }), /ENOENT.*absent/],
    ['a syntax error', () => load('a: 1\ntoken: "hunter2'), /config:2: a quote is not closed$/],
    ['a file of another sort', () => load('hunter2'), /does not hold a mapping$/],
    ['a cluster with no server', () => load(kubeconfig({ cluster: {} })), /has no server$/],
    ['a number for a token', () => load(kubeconfig({ user: { token: 1234 } })), /token must be a string/],
    [
      'a missing CA',
      () => load(kubeconfig({ cluster: { server, 'certificate-authority': 'x' } })),
      /cluster's CA/,
    ],
    [
      'a removed provider',
      () => load(kubeconfig({ user: { 'auth-provider': { name: 'gcp' } } })),
      /exec plugin$/,
    ],
  ])('explains %s', (_problem, read, message) => {
    expect(read).toThrow(ConfigError);
    expect(read).toThrow(message);
  });
});
