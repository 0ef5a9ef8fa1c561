import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, readlink, stat, writeFile } from 'node:fs/promises';
import { get as httpGet } from 'node:http';
import { get as httpsGet } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../src/api/index.ts';
import { Client, loadConfig, loadKubeconfig, Namespace, Pod, typeMeta } from '../../src/kube/index.ts';
import { consistently, eventually, findBinaries } from '../../src/testing/index.ts';
import { freePort } from '../../src/testing/ports.ts';
import { SERVER_BINARIES } from '../../src/local/launch.ts';
import { countWrites, writesSince } from '../support/api-writes.js';
import { fleetkeelIn, succeeds, temporaryHome } from '../support/cli.ts';
import * as shared from '../support/fleet.ts';
import { expectSoon, find } from '../support/fleet.ts';
import {
  byKind,
  byName,
  configMap,
  deployment,
  overridePolicy,
  podSpec,
  policy,
  widgetDefinition,
  work,
  workload,
} from '../support/objects.ts';

// A second sandbox beside the shared one. Its tests follow one sandbox through its life, so they run in order.
const { home, folder, remove } = temporaryHome();
const userHome = join(folder, 'user');
let assets;
const fleetkeel = (args, options) =>
  fleetkeelIn(home, args, { ...options, env: { HOME: userHome, FLEETKEEL_ASSETS: assets } });
const connect = (context) => new Client(loadConfig({ path: join(home, 'kubeconfig'), context }));
const processes = async () => JSON.parse(await succeeds(fleetkeel(['sandbox', 'ps', '-o', 'json'])));
const record = async () => JSON.parse(await readFile(join(home, 'sandbox.json'), 'utf8'));

const web = deployment('shop', 'web', 2);

let started;
beforeAll(async () => {
  assets = join((await findBinaries(SERVER_BINARIES))['kube-scheduler'], '..');
  await mkdir(userHome);
  started = await fleetkeel(['up', '--members', '1']);
});
afterAll(remove);

/** The addresses on which these processes listen. */
async function listeners(pids) {
  const sockets = new Set();
  for (const pid of pids) {
    for (const fd of await readdir(`/proc/${pid}/fd`)) {
      sockets.add(await readlink(`/proc/${pid}/fd/${fd}`).catch(() => 'closed'));
    }
  }
  const tables = await Promise.all(
    ['tcp', 'tcp6']
      .filter((name) => existsSync(`/proc/net/${name}`))
      .map((name) => readFile(`/proc/net/${name}`, 'utf8')),
  );
  const rows = tables
    .flatMap((table) => table.trim().split('\n').slice(1))
    .map((row) => row.trim().split(/\s+/));
  return rows
    .filter((row) => row[3] === '0A' && sockets.has(`socket:[${row[9]}]`))
    .map((row) => row[1].split(':'))
    .map(([host, port]) => [Buffer.from(host, 'hex').toReversed().join('.'), Number.parseInt(port, 16)]);
}

function statusWithoutCredentials(get, host, port, path) {
  return new Promise((resolve) => {
    const request = get({ host, port, path, rejectUnauthorized: false, agent: false }, (response) =>
      resolve(response.resume().statusCode),
    );
    request.on('error', () => resolve('refused'));
  });
}

async function occupy(port) {
  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(port, '127.0.0.1'), 'listening');
  return squatter;
}

describe('up', () => {
  test('returns with everything ready, says that nodes are simulated, and keeps to its own folder', async () => {
    expect(started).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('simulated'),
      stderr: expect.stringContaining('member1 is ready'),
    });
    expect((await stat(home)).mode & 0o777).toBe(0o700);
    expect(loadKubeconfig({ path: join(home, 'kubeconfig') })).toMatchObject({
      currentContext: 'fleet',
      contexts: ['fleet', 'management', 'member1'],
    });
    expect(await readdir(userHome)).toEqual([]);
    expect((await connect('fleet').get(Cluster, { name: 'member1' })).status.conditions[0].status).toBe(
      'True',
    );
    expect(await processes()).toEqual(
      expect.arrayContaining(
        ['hub', 'local-provider', 'fleet', 'management', 'member1', 'etcd'].map((name) => ({
          name,
          pid: expect.any(Number),
        })),
      ),
    );
  });

  test('listens on loopback only, and gives out nothing without credentials', async () => {
    const addresses = await listeners((await processes()).map(({ pid }) => pid));
    expect(addresses.filter(([host]) => !/^127(\.\d+){3}$/.test(host))).toEqual([]);
    // The others are pods' and a load balancer's.
    expect(addresses.filter(([host]) => host === '127.0.0.1')).toHaveLength(5);

    const fleetPort = Number(new URL(loadConfig({ path: join(home, 'kubeconfig') }).server).port);
    const given = [];
    for (const [host, port] of addresses) {
      for (const get of [httpGet, httpsGet]) {
        for (const path of ['/metrics', '/version', '/api/v1/secrets', '/members']) {
          const status = await statusWithoutCredentials(get, host, port, path);
          if (!['refused', 400, 401, 404].includes(status)) {
            given.push(`${port === fleetPort ? 'fleet' : port}${path} ${String(status)}`);
          }
        }
      }
    }
    expect(given.toSorted()).toEqual([
      // The tunnel's pods serve their metrics as they do in a cluster.
      '8092/metrics 200',
      '8093/metrics 200',
      // The fleet API lets strangers ask, for token discovery.
      'fleet/api/v1/secrets 403',
      'fleet/members 403',
      'fleet/metrics 403',
      'fleet/version 200',
    ]);
  });

  test("shares nothing with another sandbox, and one cluster's credentials are no good on the next", async () => {
    const member = loadConfig({ path: join(home, 'kubeconfig'), context: 'member1' });
    for (const other of [
      loadConfig({ path: shared.kubeconfig, context: 'member1' }),
      loadConfig({ path: join(home, 'kubeconfig') }),
    ]) {
      await expect(new Client({ ...other, user: member.user }).list(Namespace)).rejects.toMatchObject({
        code: 401,
      });
    }
    expect((await shared.statusJson()).members).toHaveLength(3);
  });

  test('starts nothing when all is running, and refuses to drop members', async () => {
    const before = await processes();
    await succeeds(fleetkeel(['up']));
    expect(await fleetkeel(['up', '--members', '0'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('removes none'),
    });
    expect(await processes()).toEqual(before);
  });

  test('refuses a folder that holds other things, and down --delete leaves it alone', async () => {
    const foreign = join(folder, 'documents');
    await mkdir(foreign);
    await writeFile(join(foreign, 'kubeconfig'), 'mine');
    expect(await fleetkeel(['up', '--dir', foreign])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^error: .*not empty.*\n$/),
    });
    await succeeds(fleetkeel(['down', '--delete', '--dir', foreign]));
    expect(await readFile(join(foreign, 'kubeconfig'), 'utf8')).toBe('mine');
  });
});

test('a restart at rest writes nothing to any API but leases', async () => {
  const clients = ['fleet', 'management', 'member1'].map(connect);
  const inShop = (apiVersion, kind, fields) => ({
    apiVersion,
    kind,
    metadata: { namespace: 'shop', name: 'web' },
    ...fields,
  });
  const templates = [
    web,
    configMap('shop', 'empty', {}),
    configMap('shop', 'overridden'),
    inShop('v1', 'Secret', { stringData: { key: 'value' } }),
    inShop('v1', 'ServiceAccount', {}),
    inShop('v1', 'Service', {
      spec: {
        type: 'NodePort',
        selector: { app: 'web' },
        ports: [{ port: 53 }, { port: 53, protocol: 'UDP' }].map((port, index) => ({
          ...port,
          name: `p${index}`,
        })),
      },
    }),
    inShop('batch/v1', 'Job', { spec: { template: { spec: { ...podSpec(), restartPolicy: 'Never' } } } }),
    inShop('apps/v1', 'DaemonSet', {
      spec: {
        selector: { matchLabels: { a: 'b' } },
        template: { metadata: { labels: { a: 'b' } }, spec: podSpec() },
      },
    }),
    workload('StatefulSet', 'shop', 'db', { replicas: 1 }),
    inShop('policy/v1', 'PodDisruptionBudget', {
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'db' } } },
    }),
    { ...typeMeta(Pod), metadata: { namespace: 'shop', name: 'solo' }, spec: podSpec() },
    inShop('rest.test/v1', 'Widget', { spec: { nested: { list: [{ a: 1 }], nothing: null, empty: {} } } }),
    configMap('shop', 'blocked'),
  ];
  const byHand = deployment('shop', 'by-hand', 1);
  Object.assign(byHand.spec.template.spec.containers[0], {
    ports: [{ containerPort: 80 }],
    resources: { requests: { cpu: 0.5 } },
    args: [],
  });
  const definition = widgetDefinition('rest.test');
  const shop = { ...typeMeta(Namespace), metadata: { name: 'shop' } };
  await clients[2].create(shop);
  await clients[2].create(configMap('shop', 'blocked'));
  const objects = [
    shop,
    definition,
    ...templates,
    policy(undefined, 'all', [definition, ...templates].map(byKind)),
    work('member1', 'by-hand', [byHand]),
    overridePolicy('shop', 'labelled', [], {
      overriders: { labelsOverrider: [{ operator: 'add', value: { site: 'north' } }] },
    }),
    overridePolicy('shop', 'broken', [byName(configMap('shop', 'overridden'))], {
      overriders: { plaintext: [{ operator: 'remove', path: '/absent' }] },
    }),
  ];
  await succeeds(fleetkeel(['apply', '-f', '-'], shared.asInput(...objects)));

  async function states() {
    const { workloads } = JSON.parse(await succeeds(fleetkeel(['status', '-o', 'json'])));
    const unready = workloads.filter(({ copies }) => copies[0]?.state !== 'Ready');
    return { all: workloads.length, unready: unready.map(({ name, copies }) => [name, copies[0]?.message]) };
  }
  const unready = [
    ['blocked', expect.stringContaining('is not ours')],
    ['overridden', expect.stringContaining('/absent')],
  ];
  await expectSoon(states, { all: 15, unready });
  const count = () => Promise.all(clients.map(countWrites));
  async function expectNoneSince(before, timeoutMs) {
    const since = async () => (await count()).map((after, index) => writesSince(before[index], after));
    await consistently(since, (writes) => expect(writes).toEqual([{}, {}, {}]), {
      timeoutMs,
      intervalMs: 1000,
    });
    return before;
  }
  // At rest means that one whole round of the hub's probes has passed with no write.
  const atRest = await eventually(async () => expectNoneSince(await count(), 11_000), Boolean, {
    timeoutMs: 90_000,
  });

  const hub = async () => (await processes()).find(({ name }) => name === 'hub');
  process.kill((await hub()).pid, 'SIGKILL');
  await expectSoon(hub, undefined);
  await succeeds(fleetkeel(['up']));

  await expectNoneSince(atRest, 5000);
});

describe('sandbox stop and start', () => {
  test('act on one member with all its processes, and name a port that is taken', async () => {
    const names = async () => (await processes()).map(({ name }) => name);
    const all = await names();
    await succeeds(fleetkeel(['sandbox', 'stop', 'member1']));
    expect(await names()).toEqual(all.filter((name) => !name.startsWith('member1')));

    const [{ port }] = (await record()).members;
    const squatter = await occupy(port);
    const refused = await fleetkeel(['sandbox', 'start', 'member1']);
    await once(squatter.close(), 'close');
    expect(refused).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(
        new RegExp(`^error: Cannot start member1: port ${port} .* is in use.*\n$`),
      ),
    });

    await succeeds(fleetkeel(['sandbox', 'start', 'member1']));
    // Its nodes start its pods afterwards, as a kubelet does.
    expect(await names()).toEqual(expect.arrayContaining(all.filter((name) => !name.includes('-pod.'))));
    await expectSoon(names, all);
  });

  test('say what there is when the name is wrong', async () => {
    expect((await fleetkeel(['sandbox', 'stop', 'member9'])).stderr).toBe(
      'error: The sandbox has no member9; it has hub, fleet, management, member1\n',
    );
  });
});

describe('down', () => {
  test('stops every process, and up resumes with all the data, also on a port that was changed', async () => {
    const before = await processes();
    const copy = await find(connect('member1'), web);
    await succeeds(fleetkeel(['down']));
    expect(await processes()).toEqual([]);
    expect(
      await Promise.all(before.map(({ pid }) => readlink(`/proc/${pid}/exe`).catch(() => 'gone'))),
    ).toEqual(before.map(() => 'gone'));

    const stored = await record();
    const squatter = await occupy(stored.members[0].port);
    expect(await fleetkeel(['up'])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/\nerror: Cannot start member1: port .*sandbox.json\n$/),
    });
    expect(await processes()).toEqual([]);
    stored.members[0].port = await freePort(Object.values(stored.ports));
    await writeFile(join(home, 'sandbox.json'), JSON.stringify(stored));
    await succeeds(fleetkeel(['up']));
    squatter.close();

    await connect('fleet').patch(web, web.metadata, { spec: { replicas: 3 } });
    await expectSoon(async () => (await find(connect('fleet'), web)).status.readyReplicas, 3);
    expect((await find(connect('member1'), web)).metadata.uid).toBe(copy.metadata.uid);
  });

  test('is not needed after a crash: up resumes a sandbox whose every process was killed', async () => {
    const { metadata } = await find(connect('member1'), web);
    for (const { pid } of await processes()) process.kill(pid, 'SIGKILL');
    await expectSoon(processes, []);
    await succeeds(fleetkeel(['up']));
    expect((await find(connect('member1'), web)).metadata.uid).toBe(metadata.uid);
  });

  test('--delete stops it and removes its folder', async () => {
    const before = await processes();
    await succeeds(fleetkeel(['down', '--delete']));
    expect(existsSync(home)).toBe(false);
    expect(
      await Promise.all(before.map(({ pid }) => readlink(`/proc/${pid}/exe`).catch(() => 'gone'))),
    ).toEqual(before.map(() => 'gone'));
  });
});
