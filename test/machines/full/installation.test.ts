import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Work } from '../../../src/api/index.ts';
import { isRolledOut } from '../../../src/install/availability.ts';
import {
  Client,
  ConfigMap,
  Deployment,
  Lease,
  loadConfig,
  Namespace,
  Pod,
  Secret,
  Service,
  typeMeta,
} from '../../../src/kube/index.ts';
import { formatKubeconfig } from '../../../src/kube/write-kubeconfig.ts';
import { eventually } from '../../../src/testing/index.ts';
import { freePort } from '../../../src/testing/ports.ts';
import { publishExampleProvider } from '../../support/example-provider.ts';
import {
  askWebServer,
  bootMachines,
  expectDelivery,
  leaderOf,
  NAMESPACE,
  podsNamed,
  SLOW,
  webServer,
} from '../../support/machines.ts';

// An installation as a platform team would make it: applied from a dry run, with three etcd members and an audit log.

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [{ level: 'Metadata', users: ['fleetkeel:admin'], verbs: ['patch'] }],
};
let machines, management, member, fleet, fleetKubeconfig;

beforeAll(async () => {
  machines = await bootMachines();
  ({ management, member } = machines);
  fleetKubeconfig = join(machines.folder, 'fleet.kubeconfig');
});
afterAll(() => machines?.remove());

const init = async (...args) =>
  loadConfig({ path: JSON.parse(await machines.fleetkeel('init', '-o', 'json', ...args)).kubeconfig });

test('the dry run, applied by kubectl, comes up by itself, and is reached by port-forward', async () => {
  await management.create({ ...typeMeta(Namespace), metadata: { name: NAMESPACE } });
  const files = { namespace: NAMESPACE, name: 'fleetkeel-api-files' };
  await management.create({
    ...typeMeta(Secret),
    metadata: files,
    stringData: { 'audit.json': JSON.stringify(AUDIT_POLICY) },
  });
  const input = await machines.fleetkeel(
    'init',
    '--dry-run',
    '-o',
    'yaml',
    '--etcd-replicas=3',
    `--etcd-image=${machines.etcdImage}`,
    `--kube-image-repository=${machines.kubeImageRepository}`,
    '--fleet-apiserver-arg=--audit-policy-file=/etc/fleetkeel/files/audit.json',
    '--fleet-apiserver-arg=--audit-log-path=-',
  );
  // As GitOps tools do, it is applied again once the CRD is served.
  await eventually(
    () => machines.kubectl(['--context=management', 'apply', '--server-side', '-f', '-'], { input }),
    Boolean,
    SLOW,
  );
  await eventually(
    () => management.get(ConfigMap, { namespace: NAMESPACE, name: 'fleetkeel-state' }),
    ({ data }) => data.setUpFor !== undefined,
    { ...SLOW, timeoutMs: 400_000 },
  );

  const config = await init();
  expect(config.server).toBe('https://127.0.0.1:5443');
  const port = await freePort();
  const args = [
    `--kubeconfig=${machines.kubeconfig}`,
    `--cache-dir=${machines.folder}/kubectl`,
    '--context=management',
    '-n',
    NAMESPACE,
  ];
  const forward = spawn(
    machines.kubectlPath,
    [...args, 'port-forward', 'service/fleetkeel-api', `${port}:5443`],
    { stdio: 'ignore' },
  );
  onTestFinished(() => void forward.kill());
  await eventually(
    () => new Client({ ...config, server: `https://127.0.0.1:${port}` }).list(Work),
    Boolean,
    SLOW,
  );
});

test('exposing it later changes the certificate, the kubeconfig and the published address', async () => {
  const config = await init('--fleet-service-type=NodePort');
  expect(config.server).toBe(`https://${machines.fleetEndpoint}`);
  const [host] = machines.fleetEndpoint.split(':');
  const forwarded = { ...machines.throughLoopback(config), tlsServerName: host };
  writeFileSync(fleetKubeconfig, formatKubeconfig({ fleet: forwarded }));
  fleet = new Client(forwarded, { fieldManager: 'test' });
  await eventually(
    () => fleet.get(ConfigMap, { namespace: 'kube-public', name: 'cluster-info' }),
    ({ data }) => data.kubeconfig.includes(config.server),
    SLOW,
  );

  await machines.join(fleetKubeconfig, '--token-seconds=600');
  for (const object of webServer('still here')) await fleet.apply(object);
  await eventually(() => fleet.get(Deployment, { name: 'web' }), isRolledOut, SLOW);
  const audit = [
    '--context=management',
    '-n',
    NAMESPACE,
    'logs',
    '-l',
    'app.kubernetes.io/name=fleetkeel-api',
    '--tail=-1',
  ];
  // kubectl fails if a pod of the last rollout goes between its list and its read.
  await eventually(
    () => machines.kubectl(audit).catch(() => ''),
    (log) => expect(log).toMatch(/"requestURI":"\/apis\/apps\/v1\/namespaces\/default\/deployments\/web/),
    SLOW,
  );
});

test('with one of three etcd members stopped, workloads are still delivered', async () => {
  const set = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { namespace: NAMESPACE, name: 'fleetkeel-etcd-a' },
  };
  await management.patch(set, set.metadata, { spec: { replicas: 0 } });
  await eventually(
    () => podsNamed(management, set.metadata.name),
    (pods) => pods.length === 0,
    SLOW,
  );
  await expectDelivery(fleet, member, 'with-two');
  await init();
  expect(isRolledOut(await management.get(set, set.metadata))).toBe(true);
});

test("the hub renews a member's token by itself", async () => {
  const token = async () =>
    (await fleet.get(Secret, { namespace: 'karmada-cluster', name: 'member1' })).data.token;
  const before = await token();
  await eventually(token, (now) => now !== before, SLOW);
  await expectDelivery(fleet, member, 'with-the-next-token');
});

test('a leader that is killed outright is replaced within 20 s', async () => {
  const leader = await eventually(() => leaderOf(fleet), Boolean, SLOW);
  const pod = await management.get(Pod, { namespace: NAMESPACE, name: leader });
  const holder = async () =>
    (await fleet.get(Lease, { namespace: 'karmada-system', name: 'fleetkeel-hub' })).spec;
  const { leaseTransitions } = await holder();
  const container = pod.status.containerStatuses[0].containerID.replace('containerd://', '');
  await machines.managementMachine.run('kill the leader', [
    'ctr',
    '-n',
    'k8s.io',
    'tasks',
    'kill',
    '-s',
    '9',
    container,
  ]);
  await eventually(holder, (spec) => spec.leaseTransitions > leaseTransitions, { timeoutMs: 20_000 });
  await expectDelivery(fleet, member, 'after-a-crash');
});

test("a provider that keeps crashing ends in a timeout with its pod's state, events and last words", async () => {
  const WEB_APP_IMAGE = 'localhost/crash:1';
  await machines.loadBusybox(WEB_APP_IMAGE, 'sh', '-c', 'echo cannot find my credentials; exit 3');
  const config = publishExampleProvider(machines.folder, 'v0.1.0', { WEB_APP_IMAGE });
  const args = [
    'init',
    '-i',
    'web-app',
    '--config',
    config,
    '--wait-providers',
    '--wait-provider-timeout=10',
  ];
  await eventually(
    () => machines.attempt(...args),
    ({ stderr }) => {
      expect(stderr).toContain('web-app-system/web-app-operator is not available after 10 s');
      expect(stderr).toContain('last ended with 3');
      expect(stderr).toContain('Event: Warning BackOff');
      expect(stderr).toMatch(/Last log lines of manager:\n +cannot find my credentials/);
    },
    SLOW,
  );
});

test('uninstall leaves the workloads running, and init brings the same fleet back', async () => {
  const uids = async (client, kind) => (await client.list(kind)).items.map(({ metadata }) => metadata.uid);
  const state = () => Promise.all([uids(fleet, Work), uids(fleet, Secret), uids(member, Pod)]);
  const before = await state();

  await machines.fleetkeel('uninstall');
  expect((await management.list(Pod, { namespace: NAMESPACE })).items).toEqual([]);
  expect(await askWebServer(member)).toBe('still here');
  expect(
    await management.find(Deployment, { namespace: 'web-app-system', name: 'web-app-operator' }),
  ).toBeDefined();

  // As a GitOps tool might have.
  await management.delete(Service, { namespace: NAMESPACE, name: 'fleetkeel-etcd-b' });
  await init();
  await eventually(state, (now) => expect(now).toEqual(before), SLOW);
  await expectDelivery(fleet, member, 'after-reinstalling');
});
