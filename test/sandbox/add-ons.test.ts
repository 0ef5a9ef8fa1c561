import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { ClusterManagementAddOn, ManagedClusterAddOn } from '../../src/api/add-on/add-on.ts';
import { AddOnDeploymentConfig } from '../../src/api/add-on/deployment-config.ts';
import { ManagedProxyConfiguration } from '../../src/api/add-on/proxy-configuration.ts';
import { Cluster, Work } from '../../src/api/index.ts';
import { attendTunnel } from '../../src/connect/proxy/attend.ts';
import { Refused } from '../../src/connect/tunnel/ends.ts';
import { enrol } from '../../src/connect/tunnel/enrolment.ts';
import { isRolledOut } from '../../src/install/availability.ts';
import {
  Client,
  ConfigMap,
  Deployment,
  loadConfig,
  Namespace,
  Pod,
  Secret,
  typeMeta,
} from '../../src/kube/index.ts';
import { secretText } from '../../src/kube/secrets.ts';
import { createSigningKey } from '../../src/pki/certificates.ts';
import { Connection } from '../../src/runtime/connection.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  expectSoon,
  expectStill,
  fleet,
  fleetkeel,
  home,
  kubeconfig,
  management,
  member1,
  member2,
  member3,
} from '../support/fleet.ts';
import { openScope } from '../support/runtime-scopes.ts';

const NAMESPACE = 'open-cluster-management-cluster-proxy';
const PROXY = { name: 'cluster-proxy' };
const SERVER = { namespace: NAMESPACE, ...PROXY };
const AGENT = { namespace: NAMESPACE, name: 'cluster-proxy-proxy-agent' };
const IDENTITY = { namespace: NAMESPACE, name: 'cluster-proxy-agent-identity' };
const CONFIGS = { group: 'addon.open-cluster-management.io', resource: 'addondeploymentconfigs' };

const addOnOf = ({ name }) => ({ namespace: name, ...PROXY });
const statusOf = async (member) => (await management.find(ManagedClusterAddOn, addOnOf(member)))?.status;
const conditionIn = (status, wanted) => status?.conditions.find(({ type }) => type === wanted);
const expectReason = (member, type, reason) =>
  expectSoon(async () => conditionIn(await statusOf(member), type)?.reason, reason);
const configure = (member, ...names) =>
  management.patch(ManagedClusterAddOn, addOnOf(member), {
    spec: {
      configs: names.length > 0 ? names.map((name) => ({ ...CONFIGS, namespace: member.name, name })) : null,
    },
  });
const applyConfig = (member, name, spec) =>
  management.apply({ ...typeMeta(AddOnDeploymentConfig), metadata: { namespace: member.name, name }, spec });
const agentNamespacesOn = async (member) =>
  (await member.list(Deployment, { fields: `metadata.name=${AGENT.name}` })).items.map(
    ({ metadata }) => metadata.namespace,
  );

const clients = [];
afterAll(() => clients.forEach((client) => client.close()));

/** A client for the kubeconfig that the command prints. */
async function throughTunnel({ name }) {
  const path = join(home, '..', `${name}.kubeconfig`);
  writeFileSync(path, await succeeds(fleetkeel(['kubeconfig', name])));
  const client = new Client(loadConfig({ path }));
  clients.push(client);
  return client;
}
const identityOf = async (client) => (await client.get(Namespace, { name: 'kube-system' })).metadata.uid;

test("after up, each member's kubeconfig leads its administrator to that member", async () => {
  for (const member of [member1, member2]) {
    expect(await identityOf(await throughTunnel(member))).toBe(await identityOf(member));
  }
  expect(await fleetkeel(['kubeconfig', 'nowhere'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('There is no member nowhere'),
  });
});

test("a member's key is in no Work, and its token opens no other member's tunnel", async () => {
  const key = secretText(await member1.get(Secret, IDENTITY), 'tls.key');
  const works = JSON.stringify((await fleet.list(Work, { namespace: 'karmada-es-member1' })).items);
  expect([key, works]).toEqual([
    expect.stringContaining('PRIVATE KEY'),
    expect.stringContaining(IDENTITY.name),
  ]);
  expect(works).not.toMatch(/PRIVATE KEY|tls\.key/);

  const { entrypoint } = JSON.parse((await member1.get(ConfigMap, AGENT)).data['settings.json']);
  const token = secretText(
    await member1.get(Secret, { namespace: NAMESPACE, name: 'cluster-proxy-agent-token' }),
    'token',
  );
  const claim = { member: 'member2', token, key: await createSigningKey() };
  await expect(enrol(openScope().scope, entrypoint, claim)).rejects.toThrow(Refused);
});

test("an add-on that is not Fleetkeel's, and one for no member, say so", async () => {
  const objects = [
    { ...typeMeta(ClusterManagementAddOn), metadata: { name: 'search' } },
    { ...typeMeta(ManagedClusterAddOn), metadata: { namespace: 'member1', name: 'search' } },
    { ...typeMeta(ManagedClusterAddOn), metadata: { namespace: 'default', ...PROXY } },
  ];
  for (const object of objects) await management.create(object);
  const messages = () =>
    Promise.all(
      objects.map(
        async (object) => (await management.get(object, object.metadata)).status?.conditions[0].message,
      ),
    );
  const unsupported = expect.stringContaining('The add-on search is not supported by Fleetkeel yet');
  await expectSoon(messages, [
    unsupported,
    unsupported,
    expect.stringContaining('The fleet has no member default'),
  ]);
  for (const object of objects) await management.delete(object, object.metadata);
});

test.each([
  ['PortForward', ManagedProxyConfiguration, { proxyServer: { entrypoint: { type: 'PortForward' } } }],
  ['hostname.value', ManagedProxyConfiguration, { proxyServer: { entrypoint: { type: 'Hostname' } } }],
  ['additionalArgs', ManagedProxyConfiguration, { proxyServer: { additionalArgs: ['--v=4'] } }],
  ['additionalArgs', ManagedProxyConfiguration, { proxyAgent: { additionalArgs: ['--v=4'] } }],
  ['Placements', ClusterManagementAddOn, { installStrategy: { type: 'Placements' } }],
])('a refusal names %s', async (name, kind, spec) => {
  await expect(management.patch(kind, PROXY, { spec })).rejects.toMatchObject({
    code: 422,
    message: expect.stringContaining(name),
  });
});

describe.concurrent('on one member', () => {
  test('a config that sets no namespace moves nothing, and one that does moves the agent', async () => {
    const nodePlacement = { nodeSelector: { 'kubernetes.io/os': 'linux' } };
    await applyConfig(member1, 'placed', {
      nodePlacement,
      customizedVariables: [{ name: 'SITE', value: 'north' }],
    });
    await configure(member1, 'placed');
    const applied = async () =>
      (await statusOf(member1)).configReferences.map(({ lastAppliedConfig }) => lastAppliedConfig?.name);
    await expectSoon(applied, ['placed', 'cluster-proxy']);
    expect(await agentNamespacesOn(member1)).toEqual([NAMESPACE]);
    expect((await member1.get(Deployment, AGENT)).spec.template.spec).toMatchObject({
      ...nodePlacement,
      containers: [{ env: [{ name: 'SITE', value: 'north' }] }],
    });

    await applyConfig(member1, 'placed', { agentInstallNamespace: 'tunnel' });
    await expectSoon(() => agentNamespacesOn(member1), ['tunnel']);
    expect(await member1.get(Deployment, { ...AGENT, namespace: 'tunnel' })).toSatisfy(isRolledOut);
    await expectReason(member1, 'Available', 'ProbeAvailable');
  });

  test('opting out removes the agent, and on return nothing is deployed until the configs resolve', async () => {
    const optOut = (value) =>
      fleet.patch(
        Cluster,
        { name: 'member2' },
        { metadata: { labels: { 'addon.fleetkeel.io/cluster-proxy': value } } },
      );
    await configure(member2, 'late');
    await optOut('false');
    await expectReason(member2, 'Available', 'OptedOut');
    await expectSoon(() => agentNamespacesOn(member2), []);

    await optOut(null);
    await expectReason(member2, 'Configured', 'ConfigurationsNotConfigured');
    await expectStill(() => agentNamespacesOn(member2), []);
    await applyConfig(member2, 'late', { agentInstallNamespace: 'chosen' });
    expect(
      await eventually(
        () => agentNamespacesOn(member2),
        (names) => names.length > 0,
      ),
    ).toEqual(['chosen']);
    await expectReason(member2, 'Available', 'ProbeAvailable');
  });

  test('Available turns false within 30 s of the tunnel falling silent, and true when it carries again', async () => {
    const processes = JSON.parse(await succeeds(fleetkeel(['sandbox', 'ps', '-o', 'json'])));
    const { pid } = processes.find(({ name }) => name.startsWith('member3-pod.'));
    process.kill(pid, 'SIGSTOP');
    try {
      await eventually(
        () => statusOf(member3),
        (status) => conditionIn(status, 'Available').status === 'False',
        { timeoutMs: 30_000 },
      );
      await expect(identityOf(await throughTunnel(member3))).rejects.toThrow('member3 is offline');
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await expectReason(member3, 'Available', 'ProbeAvailable');
  });
});

test('an agent on a copy of a member does not answer for the original', async () => {
  await management.apply({ ...typeMeta(Namespace), metadata: { name: 'restored' } });
  onTestFinished(() => management.delete(Namespace, { name: 'restored' }));
  for (const [kind, { name }] of [
    [ConfigMap, AGENT],
    [Secret, IDENTITY],
  ]) {
    const { data } = await member3.get(kind, { namespace: NAMESPACE, name });
    await management.create({ ...typeMeta(kind), metadata: { namespace: 'restored', name }, data });
  }
  const config = { ...loadConfig({ path: kubeconfig, context: 'management' }), namespace: 'restored' };
  const { scope, problems, logs } = openScope();
  attendTunnel(scope, new Connection(scope, config), { config, egressSocket: undefined });
  await expectSoon(() => problems('ready'), ['This is not the cluster that joined as member3']);
  await expectStill(() => logs.filter(({ msg }) => msg.startsWith('Connected')), []);
});

test('an agent that has lost its key gets another certificate by itself', async () => {
  const before = await member3.get(Secret, IDENTITY);
  await member3.delete(Secret, IDENTITY);
  await eventually(
    () => member3.get(Secret, IDENTITY),
    ({ data }) => data?.['tls.crt'] !== undefined && data['tls.crt'] !== before.data['tls.crt'],
  );
  const client = await throughTunnel(member3);
  await expectSoon(() => identityOf(client), await identityOf(member3));
});

test('every request gets through while both ends are replaced by a rolling update', async () => {
  const client = await throughTunnel(member3);
  const podsOf = async (cluster) =>
    (await cluster.list(Pod, { namespace: NAMESPACE })).items.map(({ metadata }) => metadata.uid);
  const pods = async () => [...(await podsOf(management)), ...(await podsOf(member3))];
  const [before, answers] = [await pods(), new Set()];
  const nodePlacement = { nodeSelector: { 'kubernetes.io/os': 'linux' } };
  const { metadata } = await management.patch(ManagedProxyConfiguration, PROXY, {
    spec: { proxyServer: { nodePlacement } },
  });
  await eventually(
    async () => answers.add(await identityOf(client).catch(String)) && pods(),
    (now) => now.length === 2 && !now.some((uid) => before.includes(uid)),
    { timeoutMs: 60_000, intervalMs: 20 },
  );
  expect([...answers]).toEqual([await identityOf(member3)]);
  for (const { metadata: stamped } of [
    await management.get(Deployment, SERVER),
    await member3.get(Deployment, AGENT),
  ]) {
    expect(stamped.annotations['proxy.open-cluster-management.io/configuration-generation']).toBe(
      String(metadata.generation),
    );
  }
});
