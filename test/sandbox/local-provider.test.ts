import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { LocalCluster } from '../../src/api/local/local-cluster.ts';
import { LocalControlPlane } from '../../src/api/local/local-control-plane.ts';
import { isRolledOut } from '../../src/install/availability.ts';
import { ConfigMap, Deployment, Namespace, Node, typeMeta } from '../../src/kube/index.ts';
import { SERVER_BINARIES } from '../../src/local/launch.ts';
import { findBinaries } from '../../src/testing/index.ts';
import { isPortFree } from '../../src/testing/ports.ts';
import { KUBERNETES_VERSION } from '../../src/testing/versions.ts';
import { repository, run, succeeds, temporaryHome } from '../support/cli.ts';
import { localClustersIn, nodesOf, readyNodes } from '../support/local-clusters.ts';
import { byName, configMap, deployment, on, policy } from '../support/objects.ts';

// One sandbox of an ordinary user's, and the clusters in it through their life: the tests run in order.

const NOBODY = 65_534;
const [OLD, CURRENT] = ['v1.33.4', `v${KUBERNETES_VERSION}`];
const [EDGE, SECOND] = ['default', 'second'].map((namespace) => ({ namespace, name: 'edge' }));
const planeOf = (at) => ({ ...at, name: `${at.name}-control-plane` });

const { home, folder, remove } = temporaryHome();
const user = process.getuid() === 0 ? NOBODY : undefined;
// With no conda client and a closed port for a mirror, a version that is not in the cache cannot be had.
const env = {
  HOME: folder,
  PATH: '/usr/bin:/bin',
  XDG_CACHE_HOME: join(folder, 'cache'),
  FLEETKEEL_HOME: home,
  FLEETKEEL_ASSETS: undefined,
  KUBEBUILDER_ASSETS: undefined,
  FLEETKEEL_KUBERNETES_MIRROR: 'http://127.0.0.1:2',
};
const attempt = (args, input) =>
  run(process.execPath, [join(folder, 'dist/cli/bin.js'), ...args], { env, user, input, cwd: folder });
const fleetkeel = (...args) => succeeds(attempt(args));
const applyTemplate = async (...args) =>
  succeeds(attempt(['apply', '-f', '-'], await fleetkeel('generate', 'cluster', ...args)));
const hasEnded = (pid) => run('readlink', [`/proc/${pid}/exe`]).then(({ status }) => status !== 0);
let sandbox, management, edge;

const expectNodes = (client, nodes) =>
  sandbox.until(
    () => nodesOf(client),
    (found) => expect(found).toEqual(nodes),
  );

beforeAll(async () => {
  // That user may not be able to read the repository or the cache where they are.
  const parts = ['dist', 'templates', 'package.json', 'node_modules'].map((part) => join(repository, part));
  const copy = (...paths) => succeeds(run('sh', ['-c', 'cp -al "$@" || cp -af "$@"', 'sh', ...paths]));
  await copy(...parts, folder);
  for (const version of [OLD, CURRENT].map((tag) => tag.slice(1))) {
    const cache = join(folder, 'cache', 'fleetkeel', `${version}-${process.arch}`);
    mkdirSync(cache, { recursive: true });
    const options = { version, env: { ...process.env, FLEETKEEL_ASSETS: '', KUBEBUILDER_ASSETS: '' } };
    await copy(...Object.values(await findBinaries(SERVER_BINARIES, options)), cache);
  }
  if (user) await succeeds(run('chown', [`${user}:${user}`, folder, join(folder, 'cache', 'fleetkeel')]));
  await fleetkeel('up', '--members=0');
  sandbox = localClustersIn(home, { timeoutMs: 120_000, intervalMs: 200 });
  ({ management } = sandbox);
});
afterAll(remove);

test('without root, one command gives a cluster of three Ready nodes, and a workload arrives with no further step', async () => {
  const web = deployment('default', 'web', 3);
  const fleet = sandbox.connect('fleet');
  for (const object of [web, policy('default', 'web', [byName(web)], on('edge'))]) await fleet.create(object);

  await fleetkeel('cluster', 'create', 'edge', '--worker-machine-count', '2');

  edge = await sandbox.workload(EDGE);
  expect(await nodesOf(edge)).toEqual(readyNodes(CURRENT, 1, 2));
  expect((await edge.list(Node)).items.map(({ spec }) => spec.providerID)).toEqual(
    Array(3).fill(expect.stringMatching(/^local:\/\/default\/edge-/)),
  );
  await sandbox.until(() => edge.get(Deployment, web.metadata), isRolledOut);
});

test('both kinds of node scale up and down, and the pods go on running', async () => {
  await fleetkeel('cluster', 'scale', 'edge', '--control-plane', '3');
  await fleetkeel('cluster', 'scale', 'edge', '--workers', '1');
  await expectNodes(edge, readyNodes(CURRENT, 3, 1));
  await fleetkeel('cluster', 'scale', 'edge', '--control-plane', '1');
  await expectNodes(edge, readyNodes(CURRENT, 1, 1));
  await sandbox.until(() => edge.get(Deployment, { namespace: 'default', name: 'web' }), isRolledOut);
});

test('a cluster of the same name in another namespace is its own, and keeps its data through an upgrade', async () => {
  await management.create({ ...typeMeta(Namespace), metadata: { name: 'second' } });
  await applyTemplate('edge', '-n', 'second', '--kubernetes-version', OLD, '--worker-machine-count', '1');
  await sandbox.untilCondition(LocalControlPlane, planeOf(SECOND), 'Available', 'True');
  const second = await sandbox.workload(SECOND);
  const versionOf = async () => (await second.request({ path: '/version' })).gitVersion;
  await expectNodes(second, readyNodes(OLD, 1, 1));
  expect(await versionOf()).toContain(OLD);
  const { metadata } = await second.create(configMap('default', 'kept'));
  expect(await edge.find(ConfigMap, metadata)).toBeUndefined();

  for (const [version, type, problem] of [
    ['v1.35.0', 'Stalled', 'skips a minor version'],
    ['v1.34.999', 'Retrying', 'Cannot get kube-apiserver'],
  ]) {
    await management.patch(LocalControlPlane, planeOf(SECOND), { spec: { version } });
    expect(await sandbox.untilCondition(LocalControlPlane, planeOf(SECOND), type, 'True')).toContain(problem);
    expect(await versionOf()).toContain(OLD);
  }

  await management.patch(LocalControlPlane, planeOf(SECOND), { spec: { version: OLD } });
  await fleetkeel('cluster', 'upgrade', 'edge', '-n', 'second', '--kubernetes-version', CURRENT);
  await expectNodes(second, readyNodes(CURRENT, 1, 1));
  expect(await versionOf()).toContain(CURRENT);
  expect((await second.get(ConfigMap, metadata)).metadata.uid).toBe(metadata.uid);
});

test('deleting a cluster leaves no process, port or file of it', async () => {
  const { port } = (await management.get(Cluster, SECOND)).spec.controlPlaneEndpoint;
  const pids = sandbox.processes.list().flatMap(({ name, pid }) => (name.startsWith('second_') ? [pid] : []));
  await fleetkeel('cluster', 'delete', 'edge', '-n', 'second', '--yes');
  expect(sandbox.tracesOf('second_')).toEqual([]);
  expect(await Promise.all(pids.map(hasEnded))).toEqual(Array(5).fill(true));
  expect(await isPortFree(port)).toBe(true);
});

test('so does deleting one that is half built, while the provider is dead', async () => {
  await applyTemplate('half', '--worker-machine-count', '2');
  await sandbox.until(() => sandbox.processes.pidOf('default_half-control-plane@etcd') !== undefined);
  process.kill(sandbox.processes.pidOf('local-provider'), 'SIGKILL');
  await management.delete(Cluster, { namespace: 'default', name: 'half' });
  await sandbox.until(() => sandbox.processes.pidOf('local-provider') === undefined);
  await fleetkeel('up');
  await sandbox.until(async () => !(await management.find(Cluster, { namespace: 'default', name: 'half' })));
  expect(sandbox.tracesOf('default_half')).toEqual([]);
});

test("a cluster's processes are started again when they die", async () => {
  const running = () => sandbox.processes.list().filter(({ name }) => name.startsWith('default_edge'));
  const before = running().map(({ pid }) => pid);
  for (const pid of before) process.kill(pid, 'SIGKILL');
  await sandbox.until(() => running().filter(({ pid }) => !before.includes(pid)).length === 5);
  const fresh = await edge.create(deployment('default', 'after-crash', 1));
  const { status } = await sandbox.until(() => edge.get(Deployment, fresh.metadata), isRolledOut);
  expect(status.readyReplicas).toBe(1);
});

test('a cluster that needs machines says what to do, and can be deleted', async () => {
  await applyTemplate('real', '--flavor', 'machines');
  const at = { namespace: 'default', name: 'real' };
  await sandbox.untilCondition(LocalCluster, at, 'Ready', 'False', 'WrongFlavor');
  await sandbox.until(
    () => fleetkeel('cluster', 'describe', 'real'),
    (text) => text.includes('--flavor sandbox'),
  );
  await fleetkeel('cluster', 'delete', 'real', '--yes');
  expect(sandbox.tracesOf('default_real')).toEqual([]);
});

test('a second provider for the same sandbox is refused', async () => {
  expect(await attempt(['run', 'local-provider'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('A local provider is running'),
  });
});

test('down and up bring a cluster back, once its port is free, and also while it is paused', async () => {
  const nodes = async () => (await edge.list(Node)).items.map(({ metadata }) => metadata.uid);
  const before = await nodes();
  const { port } = (await management.get(Cluster, EDGE)).spec.controlPlaneEndpoint;
  await management.patch(Cluster, EDGE, { spec: { paused: true } });
  await fleetkeel('down');
  expect(sandbox.processes.list()).toEqual([]);

  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(port, '127.0.0.1'), 'listening');
  try {
    await fleetkeel('up');
    const problem = await sandbox.untilCondition(LocalControlPlane, planeOf(EDGE), 'Retrying', 'True');
    expect(problem).toContain(`port ${port} on 127.0.0.1 is in use`);
  } finally {
    squatter.close();
  }
  await sandbox.until(nodes, (after) => expect(after).toEqual(before));
});

test("down --delete ends the clusters' processes too", async () => {
  await sandbox.until(() => sandbox.processes.pidOf('default_edge-control-plane@nodes') !== undefined);
  const pids = sandbox.processes.list().map(({ pid }) => pid);
  await fleetkeel('down', '--delete');
  expect(await Promise.all(pids.map(hasEnded))).toEqual(pids.map(() => true));
  expect(existsSync(home)).toBe(false);
});
