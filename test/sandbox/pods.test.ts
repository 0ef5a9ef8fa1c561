import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_IMAGE } from '../../src/api/package.ts';
import { Client, ConfigMap, loadConfig, Namespace, Pod, Secret } from '../../src/kube/index.ts';
import { Service, ServiceAccount, typeMeta } from '../../src/kube/index.ts';
import { podProcessName } from '../../src/local/pods/names.ts';
import { Processes } from '../../src/local/processes.ts';
import { eventually } from '../../src/testing/index.ts';
import { repository, succeeds } from '../support/cli.ts';
import { expectSoon, expectStill, fleetkeel, home, member1, pidOf, unique } from '../support/fleet.ts';

const namespace = unique('pods');
const processes = new Processes(home);
const at = (name) => ({ namespace, name });
const create = (kind, name, fields, labels) =>
  member1.create({ ...typeMeta(kind), metadata: { ...at(name), labels }, ...fields });

/** A pod that runs test/support/pod-program.js. */
function createProgram(
  name,
  { env = [], volumeMounts = [], ...container } = {},
  { volumes = [], ...pod } = {},
) {
  const own = {
    name: 'main',
    image: DEFAULT_IMAGE,
    env: [{ name: 'NODE_OPTIONS', value: '--import=/program/main.mjs' }, ...env],
    volumeMounts: [{ name: 'program', mountPath: '/program' }, ...volumeMounts],
    ports: [
      { name: 'http', containerPort: 18_080 },
      { name: 'echo', containerPort: 18_081 },
    ],
    readinessProbe: { httpGet: { port: 'http', path: '/ready' }, periodSeconds: 1, failureThreshold: 1 },
    ...container,
  };
  const spec = {
    containers: [own],
    volumes: [{ name: 'program', configMap: { name: 'program' } }, ...volumes],
  };
  return create(Pod, name, { spec: { ...spec, ...pod } }, { app: name.replace(/-\d$/, '') });
}

const createCommand = (name, container, pod) =>
  create(Pod, name, { spec: { containers: [{ name: 'main', image: DEFAULT_IMAGE, ...container }], ...pod } });

const podOf = (name) => member1.get(Pod, at(name));
const containerOf = async (name) => (await podOf(name)).status.containerStatuses?.[0];
const expectContainer = (name, expected) =>
  eventually(
    () => containerOf(name),
    (status) => expect(status).toMatchObject(expected),
  );
const untilReady = (name) => expectContainer(name, { ready: true });

/** Asks the program, by way of the API server and its egress socket. */
const ask = (name, path, argument = '') =>
  member1.request({
    path: `/api/v1/namespaces/${namespace}/pods/${name}:18080/proxy${path}`,
    query: { argument },
  });
const selfOf = async (name) => JSON.parse(await ask(name, '/self'));
const echo = (host, port) => text(connect({ host, port, allowHalfOpen: true }).end('ping'));
const isAlive = (pid) => existsSync(`/proc/${pid}/cwd`);
const logOf = (pod) => processes.watch(podProcessName('member1-', pod)).logFile;
const tracesOf = ({ metadata: { uid } }) =>
  ['logs', 'run', 'clusters/member1/pods']
    .flatMap((folder) => readdirSync(join(home, folder)))
    .filter((entry) => entry.includes(uid.slice(0, 8)));

beforeAll(async () => {
  await member1.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
  await eventually(() => member1.find(ServiceAccount, at('default')));
  const program = readFileSync(join(repository, 'test/support/pod-program.js'), 'utf8');
  await create(ConfigMap, 'program', { data: { 'main.mjs': program } });
});
afterAll(() => member1.delete(Namespace, { name: namespace }));

describe.concurrent("a pod of Fleetkeel's image", () => {
  test('waits for its Secret, then gets its variables and volumes, which follow changes', async () => {
    await createProgram(
      'reader',
      {
        args: ['--name=$(POD)', '--key=/etc/keys/key'],
        env: [
          { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
          { name: 'KEY', valueFrom: { secretKeyRef: { name: 'keys', key: 'key' } } },
        ],
        volumeMounts: [{ name: 'keys', mountPath: '/etc/keys' }],
      },
      { volumes: [{ name: 'keys', secret: { secretName: 'keys' } }] },
    );
    await expectContainer('reader', {
      state: { waiting: { reason: 'ContainerCreating', message: 'secret "keys" not found' } },
    });
    await create(Secret, 'keys', { stringData: { key: 'first' } });
    await untilReady('reader');

    const { args, env } = await selfOf('reader');
    expect(args[0]).toBe('--name=reader');
    expect(env).toMatchObject({ KEY: 'first', HOSTNAME: 'reader', HOME: expect.stringContaining(home) });
    expect(env).not.toHaveProperty('FLEETKEEL_HOME');
    const readKey = () => ask('reader', '/read', args[1].replace('--key=', ''));
    expect(await readKey()).toBe('first');
    await member1.patch(Secret, at('keys'), { stringData: { key: 'second' } });
    await expectSoon(readKey, 'second');

    const { resourceVersion } = (await podOf('reader')).metadata;
    await expectStill(async () => (await podOf('reader')).metadata.resourceVersion, resourceVersion);
  });

  test('acts as its ServiceAccount, with a token that is bound to it', async () => {
    await createProgram('caller');
    await untilReady('caller');
    const client = new Client(loadConfig({ env: (await selfOf('caller')).env }));
    const { status } = await client.request({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: {},
    });
    client.close();
    expect(client.namespace).toBe(namespace);
    expect(status.userInfo).toMatchObject({
      username: `system:serviceaccount:${namespace}:default`,
      extra: { 'authentication.kubernetes.io/pod-name': ['caller'] },
    });
  });

  test('has no credentials without automounting, and backs off while its role fails', async () => {
    await createCommand(
      'failing',
      { args: ['run', 'hub'], terminationMessagePolicy: 'FallbackToLogsOnError' },
      { automountServiceAccountToken: false },
    );
    await expectContainer('failing', {
      restartCount: 1,
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated: { exitCode: 1, message: expect.stringContaining('There is no kubeconfig') } },
    });
    await member1.delete(Pod, at('failing'));
    await expectSoon(() => member1.find(Pod, at('failing')), undefined);
  });

  test('runs the CLI to its end, and leaves its output in a log', async () => {
    const pod = await createCommand('once', { args: ['--help'] }, { restartPolicy: 'Never' });
    await expectSoon(async () => (await podOf('once')).status.phase, 'Succeeded');
    expect(readFileSync(logOf(pod), 'utf8')).toContain('Usage: fleetkeel');
  });

  test('names what a simulated node cannot give it', async () => {
    await createCommand('shell', { command: ['sh'] });
    await expectContainer('shell', {
      state: { waiting: { reason: 'Unsupported', message: expect.stringContaining('a pod with command;') } },
    });
  });

  test('is started again when it fails its liveness probe', async () => {
    const livenessProbe = { httpGet: { port: 'http', path: '/live' }, periodSeconds: 1, failureThreshold: 1 };
    await createProgram('sick', { startupProbe: { tcpSocket: { port: 'http' } }, livenessProbe });
    await untilReady('sick');
    await ask('sick', '/fail', '/live');
    await expectContainer('sick', {
      ready: true,
      restartCount: 1,
      lastState: { terminated: { message: 'It failed its liveness probe' } },
    });
  });

  test('is asked to end, is killed after its grace period, and leaves nothing behind', async () => {
    const pod = await createProgram('stubborn', { env: [{ name: 'STUBBORN', value: 'yes' }] });
    await untilReady('stubborn');
    const { pid } = await selfOf('stubborn');
    await member1.delete(Pod, at('stubborn'), { gracePeriodSeconds: 600 });
    await eventually(() => readFileSync(logOf(pod), 'utf8').includes('asked to end'));
    expect((await selfOf('stubborn')).pid).toBe(pid);

    await member1.delete(Pod, at('stubborn'), { gracePeriodSeconds: 1 });
    await expectSoon(() => member1.find(Pod, at('stubborn')), undefined);
    expect(isAlive(pid)).toBe(false);
    await expectSoon(() => tracesOf(pod), []);
  });
});

describe('two replicas behind a LoadBalancer Service', () => {
  const ports = [{ port: 18_091, targetPort: 'echo' }];
  const addressOf = async (name) =>
    (await member1.get(Service, at(name))).status.loadBalancer.ingress?.[0].ip;
  const twoAnswers = async () => [await echo(address, 18_091), await echo(address, 18_091)].toSorted();
  let service;
  let address;

  beforeAll(async () => {
    await create(Service, 'other', { spec: { type: 'LoadBalancer', selector: { app: 'other' }, ports } });
    service = await create(Service, 'web', {
      spec: { type: 'LoadBalancer', selector: { app: 'web' }, ports },
    });
    await Promise.all(['web-1', 'web-2'].map((name) => createProgram(name).then(() => untilReady(name))));
    address = await eventually(() => addressOf('web'));
  });

  test('take connections in turn, and a Service without such pods gets no address', async () => {
    expect(address).toMatch(/^127\./);
    expect(await twoAnswers()).toEqual(['web-1 heard ping', 'web-2 heard ping']);
    expect(await addressOf('other')).toBeUndefined();
  });

  test("are reached through a pod's egress socket, which leads nowhere else", async () => {
    expect(await ask('web-1', '/egress', `${service.spec.clusterIP}:18091`)).toMatch(
      /^HTTP\/1.1 200 OK\r\n\r\nweb-\d heard ping$/,
    );
    for (const target of [`${service.spec.clusterIP}:18080`, `${address}:18091`, 'nonsense:99999']) {
      expect(await ask('web-1', '/egress', target)).toMatch(/^HTTP\/1.1 502 /);
    }
  });

  test('get no connections while they are not ready', async () => {
    await ask('web-2', '/fail', '/ready');
    await expectContainer('web-2', { ready: false });
    expect(await twoAnswers()).toEqual(['web-1 heard ping', 'web-1 heard ping']);
  });

  test('end when their nodes are killed, and come back at the same address', async () => {
    const gone = await podOf('caller');
    const { pid } = await selfOf('web-1');
    expect(await pidOf(podProcessName('member1-', await podOf('web-1')))).toBe(pid);
    process.kill(processes.pidOf('member1-nodes'), 'SIGKILL');
    await expectSoon(() => isAlive(pid), false);
    await member1.delete(Pod, gone.metadata, { gracePeriodSeconds: 0 });

    await succeeds(fleetkeel(['sandbox', 'start', 'member1']));
    await expectContainer('web-1', { ready: true, restartCount: 1 });
    await expectSoon(twoAnswers, ['web-1 heard ping', 'web-2 heard ping']);
    expect(await containerOf('once')).toMatchObject({
      restartCount: 0,
      state: { terminated: { exitCode: 0 } },
    });
    await expectSoon(() => tracesOf(gone), []);
  });
});
