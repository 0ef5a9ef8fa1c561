import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import {
  admin,
  allow,
  EVERYTHING,
  kubectlWith,
  newNamespace,
  newPerson,
  soon,
  startGateway,
  startTargets,
  WHO_AM_I,
} from '../../../test/support/gateway.ts';
import { cluster, configMap, folderWith } from '../../../test/support/kube-cluster.ts';
import { startPod } from '../../../test/support/kubelet.ts';
import { createFleet } from '../../../test/support/tunnel.ts';
import { ConfigMap } from '../../kube/index.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';

/** A gateway with the real tunnel behind it, to `edge`. The member `other` is offline. */
async function startThroughTunnel() {
  const { open, probe } = await startTargets();
  const { server } = await (await createFleet()).startPair({ open, probe });
  const [gateway, namespace] = await Promise.all([startGateway({ dial: server.dial }), newNamespace()]);
  await allow(`fleet:${gateway.caller.name}`, [EVERYTHING], namespace);
  const kubectl = gateway.kubectlAs(gateway.caller, { namespace });
  return { ...gateway, namespace, kubectl };
}

describe('kubectl through the tunnel', () => {
  it('applies, reads and watches', async () => {
    const { kubectl, namespace, dials } = await startThroughTunnel();
    const data = { text: `né😀 ${randomBytes(100_000).toString('hex')}` };
    const applying = kubectl('apply', '-f', '-');
    applying.child.stdin.end(JSON.stringify(configMap('first', data)));
    expect(await applying).toEqual({ status: 0, stdout: 'configmap/first created\n', stderr: '' });
    expect((await admin.get(ConfigMap, { namespace, name: 'first' })).data).toEqual(data);

    const watch = kubectl('get', 'configmaps', '--watch', '-o', 'name');
    await soon(() => watch.output.stdout === 'configmap/first\n');
    await admin.create(configMap('second', {}, { namespace }));
    await soon(() => watch.output.stdout === 'configmap/first\nconfigmap/second\n');
    const open = () => dials.filter(({ stream }) => !stream.destroyed).length;
    const whileWatching = open();
    watch.child.kill();
    await soon(() => open() < whileWatching);
  });

  it('follows a log, and hangs up on the kubelet when kubectl goes', async () => {
    const { kubectl, namespace } = await startThroughTunnel();
    const kubelet = await startPod(admin, namespace);
    const log = kubectl('logs', '--follow', 'web');
    const { response } = await soon(() => kubelet.requests[0]);
    for (const line of ['one\n', 'two\n']) {
      response.write(line);
      await soon(() => log.output.stdout.endsWith(line));
    }
    expect(log.output).toEqual({ stdout: 'one\ntwo\n', stderr: '' });
    log.child.kill();
    await soon(() => response.closed);
  });

  it.each([
    ['WebSocket', 'true', 'GET'],
    ['SPDY', 'false', 'POST'],
  ])('runs exec and port-forward over %s', async (_protocol, usesWebSocket, method) => {
    const { kubectlAs, caller, namespace } = await startThroughTunnel();
    const kubelet = await startPod(admin, namespace);
    const env = {
      KUBECTL_REMOTE_COMMAND_WEBSOCKETS: usesWebSocket,
      KUBECTL_PORT_FORWARD_WEBSOCKETS: usesWebSocket,
    };
    const kubectl = kubectlAs(caller, { namespace, env });
    const sent = randomBytes(500_000).toString('hex');
    // kubectl would fall back to SPDY without a word, so its log must show which request was upgraded.
    const upgradeOf = (path) => new RegExp(`verb="${method}" url="[^"]*/${path}[^"]*" status="101 `);

    const exec = kubectl('exec', '-v=6', '--stdin', 'web', '--', 'cat');
    exec.child.stdin.write('hello\n');
    await soon(() => exec.output.stdout === 'hello\n');
    exec.child.stdin.end(sent);
    const { status, stdout, stderr } = await exec;
    expect(stdout === `hello\n${sent}`).toBe(true);
    expect(status).toBe(7);
    expect(stderr).toMatch(upgradeOf('exec'));

    const forward = kubectl('port-forward', '-v=6', '--address=127.0.0.1', 'web', ':80');
    const [, port] = await soon(() => /127\.0\.0\.1:(\d+) ->/.exec(forward.output.stdout));
    expect((await text(connect(Number(port), '127.0.0.1').end(sent))) === sent).toBe(true);
    expect(forward.output.stderr).toMatch(upgradeOf('portforward'));
    forward.child.kill();
    await soon(() => kubelet.sockets.size === 0);
  });

  it('shows its own error for each kind of refusal', async () => {
    const { kubectlAs, caller, namespace } = await startThroughTunnel();
    const stranger = await newPerson();
    const unlisted = `/api/v1/namespaces/${namespace}/services/http:web:80/proxy-service/`;
    const calls = [
      kubectlAs(caller, { member: 'nowhere' })('get', 'pods'),
      kubectlAs(caller, { member: 'other' })('get', 'pods'),
      kubectlAs(stranger)('get', 'pods'),
      kubectlAs({ token: 'made-up' })('get', 'pods'),
      kubectlAs(caller)('get', 'pods'),
      kubectlAs(caller)('get', '--raw', unlisted),
    ];
    const firstLines = (await Promise.all(calls)).map(
      ({ status, stderr }) => status && stderr.split('\n')[0],
    );
    expect(firstLines).toEqual([
      expect.stringContaining('There is no member nowhere'),
      expect.stringContaining('other is offline'),
      expect.stringContaining(`User "${stranger.name}" cannot get resource "clusters/proxy"`),
      expect.stringContaining('The fleet API does not accept this token'),
      expect.stringContaining(`(Forbidden): pods is forbidden: User "fleet:${caller.name}" cannot list`),
      expect.stringContaining(`(Forbidden): The Service ${namespace}/web is not exposed; to expose`),
    ]);
  });

  it('gives --as the result that it has on a direct connection', async () => {
    const { kubectl, caller } = await startThroughTunnel();
    const rule = { apiGroups: [''], resources: ['users', 'groups'], verbs: ['impersonate'] };
    await allow(`fleet:${caller.name}`, [{ ...rule, resourceNames: ['bob', 'ops'] }]);
    const user = await newPerson({ name: `fleet:${caller.name}` });
    const direct = kubectlWith(formatKubeconfig({ direct: { ...cluster.config, user } }));
    const review = folderWith({ 'review.json': '{}' }) + '/review.json';
    const outcomes = [];
    for (const flags of [['--as=bob', '--as-group=ops'], ['--as=eve']]) {
      const call = ['create', '--raw', WHO_AM_I, '-f', review, ...flags];
      const pair = await Promise.all([kubectl(...call), direct(...call)]);
      const [proxied, expected] = pair.map(
        ({ stdout, stderr }) => stderr || JSON.parse(stdout).status.userInfo,
      );
      expect(proxied).toEqual(expected);
      outcomes.push(proxied);
    }
    expect(outcomes).toEqual([
      { username: 'bob', groups: ['ops', 'system:authenticated'] },
      expect.stringContaining('users "eve" is forbidden'),
    ]);
  });
});
