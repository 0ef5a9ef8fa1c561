import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { processesUsing, scratchFolder } from '../../test/support/runtime-leftovers.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { Client, ConfigMap, Deployment, kindOf, loadConfig, Node, Pod, typeMeta } from '../kube/index.ts';
import { Connection, findCondition } from '../runtime/index.ts';
import { consistently, eventually, startControlPlane } from './index.ts';
import { simulatedPodStatus } from './simulated-pod.ts';

const Job = kindOf('batch/v1', 'Job');
const podSpec = (image) => ({ containers: [{ name: 'main', image }] });
const isReady = ({ status }) => findCondition(status, 'Ready')?.status === 'True';

// A control plane with nodes is the dearest thing here, so all these tests share one, and the last stops it.
describe('a control plane with simulated nodes', () => {
  let plane;
  let folder;
  beforeAll(async () => {
    plane = await startControlPlane({ name: 'demo', nodes: 2 });
    folder = dirname(dirname(plane.kubeconfig));
  });
  afterAll(() => plane.stop());

  const createPod = (name, spec) => plane.client.create({ ...typeMeta(Pod), metadata: { name }, spec });
  const pod = (name) => plane.client.find(Pod, { name });

  test('has its nodes Ready by the time it has started, and a private kubeconfig that works', async () => {
    const client = new Client(loadConfig({ path: plane.kubeconfig }));
    onTestFinished(() => client.close());
    const { items } = await client.list(Node);
    expect(items.filter(isReady).map(({ metadata }) => metadata.name)).toEqual(['demo-node1', 'demo-node2']);
    expect(statSync(folder).mode & 0o777).toBe(0o700);
  });

  test('makes a Deployment ready', async () => {
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: podSpec('web:1') };
    const spec = { replicas: 3, selector: { matchLabels: labels }, template };
    await plane.client.create({ ...typeMeta(Deployment), metadata: { name: 'web' }, spec });
    await eventually(
      () => plane.client.get(Deployment, { name: 'web' }),
      ({ status }) => status.availableReplicas === 3,
    );
  });

  test('completes a Job', async () => {
    const template = { spec: { ...podSpec('task:1'), restartPolicy: 'Never' } };
    await plane.client.create({ ...typeMeta(Job), metadata: { name: 'task' }, spec: { template } });
    await eventually(
      () => plane.client.get(Job, { name: 'task' }),
      ({ status }) => findCondition(status, 'Complete')?.status === 'True',
    );
  });

  test('fails to pull an image tagged broken, until it is changed', async () => {
    await createPod('unlucky', podSpec('web:broken'));
    const stuck = await eventually(
      () => pod('unlucky'),
      ({ status }) => status.containerStatuses[0].state.waiting.reason === 'ImagePullBackOff',
    );
    expect([stuck.status.phase, isReady(stuck)]).toEqual(['Pending', false]);
    await plane.client.patch(Pod, { name: 'unlucky' }, { spec: podSpec('web:2') }, { type: 'strategic' });
    await eventually(() => pod('unlucky'), isReady);
  });

  test('lets a deleted pod go, however long its grace period', async () => {
    await createPod('brief', { ...podSpec('web:1'), terminationGracePeriodSeconds: 3600 });
    await eventually(() => pod('brief'), isReady);
    await plane.client.delete(Pod, { name: 'brief' });
    await eventually(async () => !(await pod('brief')));
  });

  test('finds nothing to write in the status of a pod at rest', async () => {
    const initContainers = [
      { name: 'init', image: 'init:1' },
      { name: 'sidecar', image: 'proxy:1', restartPolicy: 'Always' },
    ];
    await createPod('resting', { ...podSpec('web:1'), initContainers });
    const stored = await eventually(() => pod('resting'), isReady);
    expect(stored.status.initContainerStatuses.map(({ state }) => Object.keys(state))).toEqual([
      ['terminated'],
      ['running'],
    ]);
    const later = simulatedPodStatus(stored, stored.status, '2100-01-01T00:00:00Z');
    expect(later).toEqual(stored.status);
    await consistently(
      () => pod('resting'),
      ({ metadata }) => metadata.resourceVersion === stored.metadata.resourceVersion,
      { timeoutMs: 300 },
    );
  });

  test('answers no request without credentials', async () => {
    const stranger = new Client({ ...plane.config, user: undefined });
    onTestFinished(() => stranger.close());
    for (const path of ['/version', '/readyz', '/api/v1/secrets']) {
      await expect(stranger.request({ path })).rejects.toMatchObject({ code: 401 });
    }
  });

  test('has an etcd with no port, whose sockets only its owner can reach', () => {
    const command = processesUsing(folder).find((line) => line.includes('--listen-client-urls'));
    const sockets = [...command.matchAll(/--listen-\w+-urls=unix:\/\/([\w:]+)/g)].map(
      ([, name]) => `${folder}/etcd/${name}`,
    );
    expect(sockets.map((path) => statSync(path).isSocket())).toEqual([true, true]);
    expect(statSync(`${folder}/etcd`).mode & 0o777).toBe(0o700);
  });

  test('keeps its data through a crash of the API server, and an informer carries on', async () => {
    const informer = new Connection(openScope().scope, plane.config).informer(ConfigMap);
    const create = (name) => plane.client.create({ ...typeMeta(ConfigMap), metadata: { name } });
    const { metadata } = await create('before');
    await eventually(() => informer.get(metadata));
    await plane.stopApiServer();
    await eventually(() => informer.failure);
    await plane.startApiServer();
    expect(await plane.client.delete(ConfigMap, metadata)).toBe(true);
    const after = await create('after');
    await eventually(() => informer.get(after.metadata) && !informer.get(metadata) && !informer.failure);
  });

  test('leaves no process and no folder after stop()', async () => {
    expect(processesUsing(folder).length).toBeGreaterThanOrEqual(5);
    await plane.stop();
    expect(existsSync(folder)).toBe(false);
    await eventually(
      () => processesUsing(folder),
      (left) => left.length === 0,
    );
  });
});

describe('a start that fails', () => {
  function useOwnTemporaryFolder() {
    const folder = scratchFolder();
    vi.stubEnv('TMPDIR', folder);
    onTestFinished(() => vi.unstubAllEnvs());
    return () => [...processesUsing(folder), ...readdirSync(folder)];
  }

  test.each([
    ['--no-such-flag', /^kube-apiserver stopped: .*unknown flag: --no-such-flag$/],
    ['--authorization-mode=Whim', /^kube-apiserver stopped: .*Whim/],
  ])("with %s reports the API server's last words, and leaves nothing", async (argument, message) => {
    const leftovers = useOwnTemporaryFolder();
    await expect(startControlPlane({ apiServerArguments: [argument] })).rejects.toThrow(message);
    await eventually(leftovers, (left) => left.length === 0);
  });

  test('because it was interrupted throws the reason, and leaves nothing', async () => {
    const leftovers = useOwnTemporaryFolder();
    const signal = AbortSignal.abort(new Error('Interrupted'));
    await expect(startControlPlane({ signal })).rejects.toThrow('Interrupted');
    await eventually(leftovers, (left) => left.length === 0);
  });
});
