import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { initManagementClusterAndWatchControllerLogs } from 'fleetkeel/e2e';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PROXY_NAMESPACE } from '../../src/api/add-on/keys.ts';
import { Work } from '../../src/api/index.ts';
import { Provider } from '../../src/api/provider/provider.ts';
import { isRolledOut } from '../../src/install/availability.ts';
import { Client, ConfigMap, Deployment, Namespace, Pod, Secret, typeMeta } from '../../src/kube/index.ts';
import { pause, systemClock } from '../../src/kube/clock.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { eventually } from '../../src/testing/index.ts';
import { run, succeeds } from '../support/cli.ts';
import { publishExampleProvider } from '../support/example-provider.ts';
import { release, snapshot } from '../support/installation.ts';
import {
  askWebServer,
  bootMachines,
  expectDelivery,
  leaderOf,
  NAMESPACE,
  OPERATOR_IMAGE,
  operatorImage,
  podsNamed,
  SLOW,
  webServer,
} from '../support/machines.ts';
import { firewallTests } from './firewall.ts';
import { kubeadmClusterTests } from './kubeadm-cluster.ts';
import { ownMemberTests } from './own-member.ts';
import { policyTests } from './policy.ts';

// One story on one pair of real clusters: each test goes on from where the last one ended.

const NEXT_VERSION = '99.0.0';
const HUB = { namespace: NAMESPACE, name: 'fleetkeel-hub' };
const shop = {
  apiVersion: 'example.com/v1',
  kind: 'WebApp',
  metadata: { namespace: 'default', name: 'shop' },
};
const ended = new AbortController();
let machines, management, member, fleet, input;

beforeAll(async () => {
  machines = await bootMachines();
  ({ management, member } = machines);
  await machines.load(await operatorImage(machines.folder));
  const { kubeconfig, folder, image, etcdImage, kubeImageRepository, fleetEndpoint } = machines;
  input = {
    signal: ended.signal,
    clusterProxy: { kubeconfigPath: kubeconfig, context: 'management' },
    clusterctlConfigPath: publishExampleProvider(folder, 'v0.1.0', { WEB_APP_IMAGE: OPERATOR_IMAGE }),
    infrastructureProviders: ['web-app'],
    logFolder: join(folder, 'logs'),
    hub: { image, etcdImage, kubeImageRepository, fleetEndpoint, fleetServiceType: 'NodePort' },
  };
});

afterAll(async () => {
  ended.abort();
  await machines?.remove();
});

const saved = (...path) => readFileSync(join(input.logFolder, ...path), 'utf8');
const savedOf = (deployment, file) =>
  readdirSync(join(input.logFolder, 'controllers', deployment))
    .filter((pod) => existsSync(join(input.logFolder, 'controllers', deployment, pod, file)))
    .map((pod) => saved('controllers', deployment, pod, file));
const untilHubIsWhole = () => eventually(() => management.get(Deployment, HUB), isRolledOut, SLOW);

test('init makes a hub under the restricted pod security standard, and leaves real logs and metrics', async () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await management.create({ ...typeMeta(Namespace), metadata: { name: NAMESPACE, labels } });

  const installed = await initManagementClusterAndWatchControllerLogs(input);
  expect(installed.controllers.map(({ metadata }) => metadata.name)).toEqual([
    'fleetkeel-hub',
    'web-app-operator',
  ]);
  expect(installed.fleet.server).toBe(`https://${machines.fleetEndpoint}`);
  const config = machines.throughLoopback(installed.fleet);
  writeFileSync(join(machines.folder, 'fleet.kubeconfig'), formatKubeconfig({ fleet: config }));
  fleet = new Client(config, { fieldManager: 'test' });

  expect(saved('clusterctl-init.log')).toContain('Installing infrastructure-web-app v0.1.0');
  await eventually(
    () => {
      expect(savedOf('web-app-operator', 'manager.log')).toEqual([
        expect.stringContaining('"msg":"Leading"'),
      ]);
      expect(savedOf('web-app-operator', 'metrics.txt')).toEqual([
        expect.stringMatching(/^fleetkeel_leader 1$/m),
      ]);
      expect(savedOf('fleetkeel-hub', 'hub.log')).toEqual(
        Array(2).fill(expect.stringContaining('The fleet API is set up')),
      );
      const leading = savedOf('fleetkeel-hub', 'metrics.txt').map(
        (text) => /^fleetkeel_leader (\d)$/m.exec(text)[1],
      );
      expect(leading.toSorted()).toEqual(['0', '1']);
      return true;
    },
    Boolean,
    SLOW,
  );
});

test('a second init installs nothing, through the helper or the command', async () => {
  const before = await snapshot(management);
  const logFolder = join(machines.folder, 'second-logs');
  const again = await initManagementClusterAndWatchControllerLogs({
    ...input,
    logFolder,
    disableMetricsCollection: true,
  });
  await again.stop();
  expect(readFileSync(join(logFolder, 'clusterctl-init.log'), 'utf8')).toContain('nothing is installed');
  const files = readdirSync(join(logFolder, 'controllers'), { recursive: true }).join('\n');
  expect(files).toContain('manager.log');
  expect(files).not.toContain('metrics');

  const { stdout, stderr } = await machines.attempt(
    'init',
    '-i',
    'web-app',
    '--config',
    input.clusterctlConfigPath,
  );
  expect(stdout).toContain(`The fleet API is at https://${machines.fleetEndpoint}`);
  expect(stderr).not.toMatch(/Created|Updated|Installing/);
  expect(await snapshot(management)).toEqual(before);
});

test("the hub's webhook is trusted and answers", async () => {
  const metadata = { namespace: 'default', name: 'infrastructure-web-app' };
  await expect(management.create({ ...typeMeta(Provider), metadata })).rejects.toThrow(
    'already has that provider',
  );
});

test('a member joins, and a web server that is dispatched there answers from its pod', async () => {
  await machines.join(join(machines.folder, 'fleet.kubeconfig'));
  for (const object of webServer('hello from a pod')) await fleet.apply(object);
  await eventually(() => fleet.get(Deployment, { name: 'web' }), isRolledOut, SLOW);
  await eventually(
    () => askWebServer(member).catch(String),
    (text) => text === 'hello from a pod',
    SLOW,
  );
});

test("Secrets, and the Works that carry them, are unreadable on etcd's disk", async () => {
  const password = 'a password that is long enough to be found nowhere else';
  const secret = { ...typeMeta(Secret), metadata: { name: 'password' }, stringData: { password } };
  await fleet.create(secret);
  await fleet.create({
    ...typeMeta(ConfigMap),
    metadata: { namespace: 'kube-system', name: 'plain' },
    data: { text: 'in the clear' },
  });
  await eventually(() => member.find(Secret, secret.metadata), Boolean, SLOW);

  const volumes = join(machines.managementMachine.disk, 'var/lib/volumes');
  const isOnDisk = async (text) => (await run('grep', ['-rqF', text, volumes])).status === 0;
  expect(await Promise.all(['in the clear', password, btoa(password)].map(isOnDisk))).toEqual([
    true,
    false,
    false,
  ]);
});

test('an upgrade to the next image keeps the web server up and every object as it was', async () => {
  const { folder, kubeconfig, env } = machines;
  const next = release(folder, NEXT_VERSION);
  const nextFleetkeel = (...args) =>
    succeeds(
      run(process.execPath, [join(next, 'dist/cli/bin.js'), '--dir', machines.home, ...args], { env }),
    );
  await nextFleetkeel('image', 'build', '-o', join(folder, 'next.tar'));
  await machines.fleetkeel('image', 'load', join(folder, 'next.tar'));
  publishExampleProvider(folder, 'v0.2.0', { WEB_APP_IMAGE: OPERATOR_IMAGE });
  const { metadata: before } = await management.create({ ...shop, spec: { image: 'none', replicas: 0 } });
  const config = [
    '--config',
    input.clusterctlConfigPath,
    '--kubeconfig',
    kubeconfig,
    '--kubeconfig-context=management',
  ];
  const plan = await nextFleetkeel('upgrade', 'plan', ...config);
  expect(plan).toMatch(/^fleetkeel .* v99\.0\.0$/m);
  expect(plan).toMatch(/^infrastructure-web-app .* v0\.1\.0 +v0\.2\.0$/m);

  const webPods = async () =>
    (await member.list(Pod, { namespace: 'default' })).items.map(({ metadata }) => metadata.uid);
  const [podsBefore, answers, done] = [await webPods(), [], new AbortController()];
  const asking = (async () => {
    while (!done.signal.aborted && answers.length < 2400) {
      answers.push(await askWebServer(member).catch(String));
      await pause(systemClock, 250, done.signal);
    }
  })();
  const { upgradeManagementClusterAndWait } = await import(join(next, 'dist/e2e/index.js'));
  const upgraded = await upgradeManagementClusterAndWait({ ...input, contract: 'v1beta2' }).finally(() =>
    done.abort(),
  );
  await Promise.all([asking, upgraded.stop()]);

  expect(new Set(answers)).toEqual(new Set(['hello from a pod']));
  expect(await webPods()).toEqual(podsBefore);
  expect((await management.get(shop, shop.metadata)).metadata.uid).toBe(before.uid);
  expect(upgraded.controllers[0].spec.template.spec.containers[0].image).toBe(
    `localhost/fleetkeel:${NEXT_VERSION}`,
  );
  expect(saved('clusterctl-upgrade.log')).toContain('Upgrading infrastructure-web-app to v0.2.0');
  // Both sets of watchers follow the new pods, and each line is there once.
  const setUps = savedOf('fleetkeel-hub', 'hub.log').map(
    (log) => log.split(`"version":"${NEXT_VERSION}"`).length - 1,
  );
  expect(setUps.toSorted((left, right) => left - right)).toEqual([0, 0, 1, 1]);
  await expectDelivery(fleet, member, 'after-upgrade');
  expect(await nextFleetkeel('upgrade', 'apply', '--contract=v1beta2', ...config)).toBe(
    'Everything is up to date\n',
  );
});

test('deleting the leading hub pod hands over within 20 s', async () => {
  await untilHubIsWhole();
  const names = (await podsNamed(management, HUB.name))
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name);
  const leader = await eventually(
    () => leaderOf(fleet),
    (name) => names.includes(name),
    SLOW,
  );
  await management.delete(Pod, { namespace: NAMESPACE, name: leader });
  await eventually(
    () => leaderOf(fleet),
    (name) => Boolean(name) && name !== leader,
    { timeoutMs: 20_000 },
  );
  await expectDelivery(fleet, member, 'after-handover');
});

test("restarting the fleet API's pods loses nothing, and the hub's stay ready and running", async () => {
  await untilHubIsWhole();
  const identities = async (client, kinds) => {
    const lists = await Promise.all(kinds.map((kind) => client.list(kind)));
    return lists.flatMap(({ items }) =>
      items.map(({ metadata, data }) => [metadata.name, metadata.uid, data]),
    );
  };
  const state = async () => ({
    fleet: await identities(fleet, [Work, Secret, Deployment]),
    member: await identities(member, [Secret, Deployment, Pod]),
    hub: (await podsNamed(management, HUB.name))
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ status }) => [
        status.containerStatuses[0].restartCount,
        status.conditions.find(({ type }) => type === 'Ready'),
      ]),
  });
  const before = await state();
  const pods = (
    await Promise.all(
      ['api', 'controllers', 'etcd-a'].map((name) => podsNamed(management, `fleetkeel-${name}`)),
    )
  ).flat();
  expect(pods).toHaveLength(3);
  for (const { metadata } of pods) await management.delete(Pod, metadata);
  for (const { metadata } of pods) {
    await eventually(
      () => management.find(Pod, metadata),
      (pod) => pod?.metadata.uid !== metadata.uid,
      SLOW,
    );
  }

  await eventually(
    () => state().catch(String),
    (now) => expect(now).toEqual(before),
    SLOW,
  );
  await expectDelivery(fleet, member, 'after-restart');
  expect(await askWebServer(member)).toBe('hello from a pod');
});

test('up gives the contexts and commands of the sandbox, and a tunnel of the upgraded image', async () => {
  await machines.fleetkeel('up');
  expect(await machines.kubectl(['config', 'get-contexts', '-o', 'name'])).toBe(
    'fleet\nmanagement\nmember1\n',
  );
  const tunnel = await management.get(Deployment, { namespace: PROXY_NAMESPACE, name: 'cluster-proxy' });
  expect(tunnel.spec.template.spec.containers[0].image).toBe(`localhost/fleetkeel:${NEXT_VERSION}`);
  await eventually(
    () => machines.fleetkeel('status'),
    (text) => /Deployment\/web +member1 +Ready/.test(text),
    SLOW,
  );
});

describe('admission policy', () => {
  policyTests(() => machines);
});

describe('a hub that is its own member', () => {
  ownMemberTests(() => machines);
});

describe('a member whose firewall drops every inbound connection', () => {
  firewallTests(() => machines);
});

describe('a kubeadm cluster from the local provider', () => {
  // It has played its part, and the host needs its cores.
  beforeAll(() => machines.fleetkeel('sandbox', 'stop', 'member1'));
  kubeadmClusterTests(() => machines);
});

test('down removes it all', async () => {
  await machines.fleetkeel('down', '--delete');
  expect(existsSync(machines.home)).toBe(false);
});
