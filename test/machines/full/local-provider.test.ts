import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../../src/api/lifecycle/cluster.ts';
import { referenceTo } from '../../../src/api/lifecycle/contract.ts';
import { Machine } from '../../../src/api/lifecycle/machine.ts';
import { LocalCluster } from '../../../src/api/local/local-cluster.ts';
import { LocalMachine } from '../../../src/api/local/local-machine.ts';
import { ConfigMap, Secret, typeMeta } from '../../../src/kube/index.ts';
import { KUBERNETES_VERSION } from '../../../src/testing/versions.ts';
import { fleetkeelIn, run, succeeds, temporaryHome } from '../../support/cli.ts';
import {
  controlPlaneOf,
  etcdMembersOn,
  localClustersIn,
  nodesOf,
  readyNodes,
} from '../../support/local-clusters.ts';
import { configMap } from '../../support/objects.ts';

// One sandbox for all: each test goes on from where the last one ended.

const VERSION = `v${KUBERNETES_VERSION}`;
const SUCCEED = 'mkdir -p /run/cluster-api && : > /run/cluster-api/bootstrap-success.complete';
const WAIT = ['echo run >> /runs', 'timeout 600 sh -c "until [ -e /go ]; do sleep 0.2; done"', SUCCEED];

const { home, remove } = temporaryHome();
const fleetkeel = (...args) => succeeds(fleetkeelIn(home, args));
const at = (name) => ({ namespace: 'default', name });
const onDisk = (name, path) => join(home, 'machines', `default_${name}`, 'disk', path);
const cgroupsOf = (name) => readFileSync(onDisk(name, '../cgroups'), 'utf8').split('\n');
let sandbox, management;

const create = (kind, name, fields) =>
  management.create({ ...typeMeta(kind), metadata: at(name), ...fields });
const untilReady = (name) => sandbox.untilCondition(LocalMachine, at(name), 'Ready', 'True');
const untilNot = (name, reason) => sandbox.untilCondition(LocalMachine, at(name), 'Ready', 'False', reason);
const untilWaiting = (name) => sandbox.until(() => existsSync(onDisk(name, 'runs')));

async function kill(name) {
  const pid = sandbox.processes.pidOf(name);
  process.kill(pid, 'SIGKILL');
  await sandbox.until(() => sandbox.processes.pidOf(name) !== pid);
}

async function machineWith(name, modules) {
  const value = `## template: jinja\n#cloud-config\n${JSON.stringify(modules)}`;
  await create(Secret, name, { stringData: { value } });
  const infrastructureRef = referenceTo(await create(LocalMachine, name));
  const spec = {
    clusterName: 'bare',
    version: VERSION,
    bootstrap: { dataSecretName: name },
    infrastructureRef,
  };
  await create(Machine, name, { spec });
}

beforeAll(async () => {
  await fleetkeel('up', '--machines', '--members=0');
  sandbox = localClustersIn(home, { timeoutMs: 300_000, intervalMs: 500 });
  ({ management } = sandbox);
});
afterAll(remove);

test('a cluster that needs simulated nodes says what to do', async () => {
  const input = await fleetkeel('generate', 'cluster', 'edge', '--flavor=sandbox');
  await succeeds(fleetkeelIn(home, ['apply', '-f', '-'], { input }));
  const message = await sandbox.untilCondition(LocalCluster, at('edge'), 'Ready', 'False', 'WrongFlavor');
  expect(message).toContain('--flavor machines');
  await fleetkeel('cluster', 'delete', 'edge', '--yes');
});

describe("a machine's bootstrap", () => {
  beforeAll(async () => {
    await create(Cluster, 'bare', {
      spec: { infrastructureRef: referenceTo(await create(LocalCluster, 'bare')) },
    });
  });

  test('with another module is refused by name, and nothing boots', async () => {
    await machineWith('bare-ntp', { ntp: { enabled: true }, runcmd: [SUCCEED] });
    expect(await untilNot('bare-ntp', 'UnsupportedBootstrapData')).toContain('and not ntp');
    expect(sandbox.tracesOf('bare-ntp')).toEqual([]);
  });

  test('starts over if the first machine of a cluster dies during it, and outlives a provider that does', async () => {
    const file = { path: '/etc/name', content: '{{ local_hostname }}', owner: '12:34', permissions: '0640' };
    await machineWith('bare-first', { write_files: [file], runcmd: WAIT });
    await untilWaiting('bare-first');
    writeFileSync(onDisk('bare-first', 'left-over'), '');
    await kill('default_bare-first');
    await sandbox.until(
      () =>
        !existsSync(onDisk('bare-first', 'left-over')) &&
        sandbox.processes.pidOf('default_bare-first') !== undefined,
    );
    await untilWaiting('bare-first');

    await kill('local-provider');
    writeFileSync(onDisk('bare-first', 'go'), '');
    await fleetkeel('up');
    await untilReady('bare-first');
    expect(readFileSync(onDisk('bare-first', 'runs'), 'utf8')).toBe('run\n');
    expect(readFileSync(onDisk('bare-first', 'etc/name'), 'utf8')).toBe('bare-first');
    expect(statSync(onDisk('bare-first', 'etc/name'))).toMatchObject({ uid: 12, gid: 34, mode: 0o100_640 });
  });

  test('that is cut short on a later machine has that replaced', async () => {
    await machineWith('bare-second', { runcmd: WAIT });
    await untilWaiting('bare-second');
    await kill('default_bare-second');
    await untilNot('bare-second', 'BootstrapInterrupted');
    const { annotations } = (await management.get(Machine, at('bare-second'))).metadata;
    expect(annotations).toHaveProperty(['cluster.x-k8s.io/remediate-machine']);
  });

  test('that fails names its log, and quotes nothing from it', async () => {
    await machineWith('bare-third', { runcmd: ['echo a-token', 'false'] });
    const message = await untilNot('bare-third', 'BootstrapFailed');
    expect(message).not.toContain('a-token');
    expect(readFileSync(/see (\S+),/.exec(message)[1], 'utf8')).toBe('a-token\n');
  });

  test('that never ended does not keep its cluster from going without a trace', async () => {
    await machineWith('bare-fourth', { runcmd: WAIT });
    await untilWaiting('bare-fourth');
    const cgroups = ['first', 'second', 'third', 'fourth'].flatMap((name) => cgroupsOf(`bare-${name}`));
    await fleetkeel('cluster', 'delete', 'bare', '--yes');
    expect([...sandbox.tracesOf('default_bare'), ...cgroups.filter(existsSync)]).toEqual([]);
    const network = [`--target=${sandbox.processes.pidOf('network')}`, '--net'];
    const addresses = await succeeds(run('nsenter', [...network, 'ip', '-4', 'address', 'show', 'machines']));
    expect(addresses.match(/inet \S+/g)).toEqual(['inet 10.213.0.1/24']);
  });
});

describe('a kubeadm cluster', () => {
  const REAL = at('real');
  let real;
  const expectNodes = (controlPlane, workers) =>
    sandbox.until(
      () => nodesOf(real),
      (nodes) => expect(nodes).toEqual(readyNodes(VERSION, controlPlane, workers)),
    );

  test(
    'starts with three control-plane nodes, and scales back to one that is the only member of etcd',
    { timeout: 1_200_000 },
    async () => {
      await fleetkeel(
        'cluster',
        'create',
        'real',
        '--control-plane-machine-count=3',
        '--worker-machine-count=2',
      );
      real = await sandbox.workload(REAL);
      await expectNodes(3, 2);
      await fleetkeel('cluster', 'scale', 'real', '--control-plane=1');
      await expectNodes(1, 2);
      const names = await controlPlaneOf(management, REAL);
      expect(await etcdMembersOn(home, `default_${names[0]}`)).toEqual(names);
    },
  );

  test('gets a new balancer when that dies', async () => {
    await kill('default_real@balancer');
    await expectNodes(1, 2);
  });

  test('comes back after down and up with its data and its machines, but for the one that was killed', async () => {
    const { metadata } = await real.create(configMap('default', 'kept'));
    const names = async () => (await management.list(Machine)).items.map((machine) => machine.metadata.name);
    const before = await names();
    const killed = before.find((name) => name.includes('-md-0-'));
    const annotations = { 'cluster.x-k8s.io/skip-remediation': '' };
    await management.patch(Machine, at(killed), { metadata: { annotations } });
    await kill(`default_${killed}`);
    await untilNot(killed, 'Killed');

    await fleetkeel('down');
    expect(sandbox.processes.list()).toEqual([]);
    await fleetkeel('up');
    await sandbox.until(
      () => nodesOf(real),
      (nodes) =>
        expect(nodes).toEqual([...readyNodes(VERSION, 1, 1), `worker ${VERSION} NotReady`].toSorted()),
    );
    expect((await real.get(ConfigMap, metadata)).metadata.uid).toBe(metadata.uid);
    expect(before.filter((name) => !sandbox.processes.pidOf(`default_${name}`))).toEqual([killed]);
    expect(await names()).toEqual(before);
  });

  test('goes with down --delete', async () => {
    const cgroups = (await controlPlaneOf(management, REAL)).flatMap(cgroupsOf);
    const programs = sandbox.processes.list().map(({ pid }) => `/proc/${pid}/exe`);
    await fleetkeel('down', '--delete');
    expect([home, ...cgroups, ...programs].filter(existsSync)).toEqual([]);
  });
});
