import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { initManagementClusterAndWatchControllerLogs, upgradeManagementClusterAndWait } from 'fleetkeel/e2e';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { PROXY_NAMESPACE } from '../../src/api/add-on/keys.ts';
import { PACKAGE } from '../../src/api/package.ts';
import { Provider } from '../../src/api/provider/provider.ts';
import { ConfigMap, Deployment, Namespace, parseManifests, Secret, typeMeta } from '../../src/kube/index.ts';
import { eventually, findBinaries } from '../../src/testing/index.ts';
import { bin, repository, run, succeeds } from '../support/cli.ts';
import { publishExampleProvider } from '../support/example-provider.ts';
import { startManagement } from '../support/hub-cluster.ts';
import { release, snapshot } from '../support/installation.ts';
import { deployment } from '../support/objects.ts';
import { workshop } from '../support/provider-releases.ts';

// What init, upgrade and the helpers do to a cluster. Its nodes are simulated, so no hub runs.

const HUB = { namespace: 'fleetkeel-system', name: 'fleetkeel-hub' };
let management, client, fleetkeel, input;

beforeAll(async () => {
  management = await startManagement();
  ({ client, fleetkeel } = management);
  input = {
    signal: new AbortController().signal,
    clusterProxy: { kubeconfigPath: management.kubeconfig },
    clusterctlConfigPath: publishExampleProvider(management.folder, 'v0.1.0'),
    infrastructureProviders: ['web-app'],
    logFolder: join(management.folder, 'log folder'),
  };
});
afterAll(() => management?.stop());

const imageOfHub = async () => (await client.get(Deployment, HUB)).spec.template.spec.containers[0].image;
const versions = async () =>
  Object.fromEntries((await client.list(Provider)).items.map((it) => [it.metadata.name, it.version]));
const logOf = (command) => readFileSync(join(input.logFolder, `clusterctl-${command}.log`), 'utf8');

test('a dry run needs no cluster, prints the same each time with no key, and the server accepts it all', async () => {
  const args = [
    'init',
    '--dry-run',
    '--output=yaml',
    '--namespace=default',
    '--etcd-replicas=3',
    '--fleet-service-type=LoadBalancer',
    '--fleet-apiserver-arg=--oidc-username-prefix=$(POD_IP)',
  ];
  const render = () => succeeds(fleetkeel(args, { env: { KUBECONFIG: '/nonexistent' } }));
  const text = await render();
  expect(await render()).toBe(text);
  expect(text).not.toMatch(/BEGIN|LS0tLS1|caBundle: |kind: Secret/);
  expect(text).toContain('--oidc-username-prefix=$$(POD_IP)');

  const objects = parseManifests(text, 'output').map(({ object }) => object);
  const named = (wanted) =>
    objects.filter(({ kind }) => kind === wanted).map(({ metadata }) => metadata.name);
  expect(named('StatefulSet')).toHaveLength(3);
  expect(named('PodDisruptionBudget')).toEqual(['fleetkeel-hub', 'fleetkeel-etcd', 'fleetkeel-api']);
  const { kubectl } = await findBinaries(['kubectl']);
  // The server cannot check objects whose CRD or namespace it has only been shown.
  await client.apply(objects.find(({ metadata }) => metadata.name === PROXY_NAMESPACE));
  const defined = objects.map(({ spec }) => spec?.names?.kind);
  const checkable = objects
    .filter(({ kind }) => !defined.includes(kind))
    .map((object) => JSON.stringify(object));
  const flags = [
    `--kubeconfig=${management.kubeconfig}`,
    `--cache-dir=${management.folder}`,
    '--dry-run=server',
  ];
  await succeeds(
    run(kubectl, [...flags, 'apply', '--server-side', '-f', '-'], { input: checkable.join('\n') }),
  );
});

test("a hub with no core provider is granted no Secret outside its namespace and the tunnel's", async () => {
  async function whereSecretsAreGranted(...args) {
    const { items } = JSON.parse(await succeeds(fleetkeel(['init', '--dry-run', '-o', 'json', ...args])));
    const roles = items
      .filter(({ rules = [] }) => rules.some(({ resources }) => resources.includes('secrets')))
      .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    const bindings = items.filter(({ roleRef }) => roles.includes(`${roleRef?.kind} ${roleRef?.name}`));
    return bindings.map(({ metadata }) => metadata.namespace ?? 'everywhere');
  }
  expect(await whereSecretsAreGranted('--core', '-')).toEqual([HUB.namespace, PROXY_NAMESPACE]);
  expect(await whereSecretsAreGranted()).toContain('everywhere');
});

test("a dry run leaves out a provider's Secret, and says so", async () => {
  const shop = workshop();
  const secret = { ...typeMeta(Secret), metadata: { name: 'cloud' }, stringData: { key: '${KEY}' } };
  shop.release('cloud', 'v1.0.0', [{ ...typeMeta(Namespace), metadata: { name: 'cloud' } }, secret]);
  const { stdout, stderr } = await fleetkeel(['init', '--dry-run', '-i', 'cloud'], {
    env: { ...shop.env, KEY: 'sesame' },
  });
  expect(stdout).toContain('name: infrastructure-cloud');
  expect(stdout).not.toContain('sesame');
  expect(stderr).toContain('Left out: Secret cloud/cloud');
});

test.each([
  ['no volume', [], 'No volume can bind'],
  ['a missing variable', ['--no-fleet-api', '-i', 'web-app'], 'WEB_APP_IMAGE'],
  ['a version that does not exist', ['--no-fleet-api', '-i', 'web-app:v0.9.0'], 'v0.9.0'],
  ['an even count for etcd', ['--etcd-replicas=2'], 'must be 1 or 3'],
  ['a log folder that cannot be made', ['--log-folder=/dev/null/logs'], '--log-folder cannot be created'],
])('init with %s says so, and changes nothing', async (_what, args, message) => {
  const before = await snapshot(client);
  const { status, stderr } = await fleetkeel(['init', '--config', input.clusterctlConfigPath, ...args]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
  expect(await snapshot(client)).toEqual(before);
});

test('the helper runs init through another executable, and reports how that failed', async () => {
  const binaryPath = join(management.folder, 'my clusterctl');
  writeFileSync(binaryPath, `#!/bin/sh\necho "called with $*"\nexec '${process.execPath}' '${bin}' "$@"\n`);
  chmodSync(binaryPath, 0o755);
  const through = { ...input, binaryPath, hub: { fleetApi: false } };
  await expect(initManagementClusterAndWatchControllerLogs(through)).rejects.toThrow(
    /init ended with 1[^]*WEB_APP_IMAGE/,
  );

  publishExampleProvider(management.folder, 'v0.1.0', { WEB_APP_IMAGE: 'operator:1' });
  const installed = await initManagementClusterAndWatchControllerLogs(through);
  await installed.stop();
  expect(installed.controllers.map(({ status }) => status.availableReplicas)).toEqual([2, 1]);
  expect(logOf('init')).toContain(
    '--core=cluster-api --bootstrap=kubeadm --control-plane=kubeadm --infrastructure=web-app',
  );
  expect(await versions()).toMatchObject({
    'cluster-api': `v${PACKAGE.version}`,
    'infrastructure-web-app': 'v0.1.0',
  });
});

test("the upgrade's wait passes over capi-webhook-system, where init's does not", async () => {
  const namespace = 'capi-webhook-system';
  await client.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
  const stuck = deployment(namespace, 'old-webhook', 1);
  stuck.metadata.labels = { 'cluster.x-k8s.io/provider': 'retired' };
  stuck.spec.template.spec.containers[0].image = 'webhook:broken';
  await client.create(stuck);
  onTestFinished(() => client.delete(Deployment, stuck.metadata));

  publishExampleProvider(management.folder, 'v0.2.0', { WEB_APP_IMAGE: 'operator:2' });
  const upgraded = await upgradeManagementClusterAndWait({ ...input, contract: 'v1beta2' });
  await upgraded.stop();
  expect(upgraded.controllers.map(({ metadata }) => metadata.name)).toEqual([
    'fleetkeel-hub',
    'web-app-operator',
  ]);
  expect(logOf('upgrade')).toContain('Upgrading infrastructure-web-app to v0.2.0');
  await expect(initManagementClusterAndWatchControllerLogs({ ...input, timeoutMs: 1000 })).rejects.toThrow(
    'Deployment capi-webhook-system/old-webhook is not available',
  );
});

test('the example in docs/e2e.md runs under plain node', async () => {
  const [, code] = /^```js\n(.*?)^```$/ms.exec(readFileSync(join(repository, 'docs/e2e.md'), 'utf8'));
  const env = {
    KUBECONFIG: management.kubeconfig,
    CLUSTERCTL_CONFIG: input.clusterctlConfigPath,
    ARTIFACTS: join(management.folder, 'artifacts'),
  };
  await succeeds(run(process.execPath, ['--input-type=module', '--eval', code], { env }));
  expect(readFileSync(join(env.ARTIFACTS, 'clusterctl-upgrade.log'), 'utf8')).toContain('Finished upgrade');
});

test("an image that never starts ends in a timeout that shows its pod's state and events; the old pods stay", async () => {
  const args = ['upgrade', 'apply', '--image=fleetkeel:broken', '--log-folder', input.logFolder];
  await succeeds(fleetkeel([...args, '--no-wait']));
  await eventually(
    () => fleetkeel([...args, '--timeout=1']),
    ({ stderr }) => {
      expect(stderr).toMatch(
        /^error: Deployment fleetkeel-system\/fleetkeel-hub is not available after 1 s\n {2}Pod fleetkeel-hub-\S+ is Pending$/m,
      );
      expect(stderr).toContain('Container hub: waiting (ImagePullBackOff');
      expect(stderr).toContain('Event: Normal Scheduled');
    },
    { timeoutMs: 60_000 },
  );
  expect(logOf('upgrade')).toContain('ImagePullBackOff');
  expect((await client.get(Deployment, HUB)).status.availableReplicas).toBe(2);
  await succeeds(fleetkeel(['upgrade', 'apply', `--image=example.com/fleetkeel:v${PACKAGE.version}`]));
});

test('a newer command adds providers and leaves the hub alone, until it is told to upgrade; an older one cannot', async () => {
  const program = join(release(management.folder, '99.0.0'), 'dist/cli/bin.js');
  const newer = (...args) => fleetkeel([...args, '--config', input.clusterctlConfigPath], { program });
  const image = await imageOfHub();
  expect((await newer('init', '-i', 'local')).stderr).toContain('the hub is left as it is');
  expect((await newer('init', '--image=other:1')).stderr).toContain('run "fleetkeel upgrade apply"');
  expect((await newer('upgrade', 'apply', '--contract=v1alpha4')).stderr).toContain('no contract v1alpha4');
  expect([await imageOfHub(), (await versions())['infrastructure-local']]).toEqual([
    image,
    `v${PACKAGE.version}`,
  ]);

  // As if it had been cut short after its first writes.
  const settings = await client.get(ConfigMap, { ...HUB, name: 'fleetkeel-settings' });
  await client.update({
    ...settings,
    data: { 'settings.json': settings.data['settings.json'].replaceAll(PACKAGE.version, '99.0.0') },
  });
  const plan = JSON.parse(await succeeds(newer('upgrade', 'plan', '-o', 'json')));
  expect(plan.fleetkeel).toMatchObject({ current: `v${PACKAGE.version}`, next: 'v99.0.0' });

  const users = await client.create({ ...typeMeta(Secret), metadata: { ...HUB, name: 'mine' } });
  expect(await succeeds(newer('upgrade', 'apply', '--core=cluster-api:v99.0.0'))).toContain(
    `Upgraded fleetkeel from v${PACKAGE.version} to v99.0.0`,
  );
  expect(await imageOfHub()).toBe('example.com/fleetkeel:v99.0.0');
  expect(await versions()).toMatchObject({
    'infrastructure-local': 'v99.0.0',
    'infrastructure-web-app': 'v0.2.0',
  });
  expect(await client.get(Secret, users.metadata)).toEqual(users);

  const before = await snapshot(client);
  const older = await fleetkeel(['upgrade', 'apply', '--image=fleetkeel:old']);
  expect([older.status, older.stderr]).toEqual([1, expect.stringContaining('use a newer one')]);
  expect(await snapshot(client)).toEqual(before);
});
