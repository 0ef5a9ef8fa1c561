import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { Client, ConfigMap, Namespace, typeMeta } from '../../../src/kube/index.ts';
import { createAuthority, issueCertificate } from '../../../src/pki/certificates.ts';
import { eventually } from '../../../src/testing/index.ts';
import { moduleAt } from '../../support/policy-modules.js';
import { podOf, startServer } from '../../support/policy-server.js';

const { config, kubeconfig } = inject('cluster');
const client = new Client(config);
const namespace = 'constructor';
const [namespaces, configMaps] = [Namespace, ConfigMap].map(typeMeta);
const all = { hostCapabilities: ['*'] };
const configMap = (name, labels) => ({
  ...configMaps,
  metadata: { namespace, name, labels },
  data: { a: name },
});
let server;

beforeAll(async () => {
  await client.create({ ...namespaces, metadata: { name: namespace } });
  await client.create(configMap('one', { tier: 'web' }));
  const policies = {
    frozen: { module: moduleAt('not-frozen'), ...all, contextAwareResources: [namespaces] },
    'no-kinds': { module: moduleAt('not-frozen'), ...all },
    'no-capabilities': {
      module: moduleAt('not-frozen'),
      hostCapabilities: ['kubernetes/can_i', 'oci/*'],
      contextAwareResources: [namespaces],
    },
    probe: { module: moduleAt('probe'), ...all, contextAwareResources: [configMaps] },
    silent: { module: moduleAt('probe') },
    opa: { module: moduleAt('opa'), contextAwareResources: [namespaces, configMaps] },
    gatekeeper: { module: moduleAt('gatekeeper'), contextAwareResources: [namespaces, configMaps] },
  };
  server = await startServer(policies, { env: { KUBECONFIG: kubeconfig } });
});
afterAll(() => server.stop().finally(() => client.close()));

async function ask(capability, payload, id = 'probe') {
  const [, space, operation] = /^(\w+)\/(.*)$/.exec(capability);
  const { message } = (await server.raw(id, { action: 'ask', namespace: space, operation, payload })).status;
  return message.startsWith('{') ? JSON.parse(message) : message;
}

test('a context-aware policy decides by the cluster, and only with both grants', async () => {
  const pod = podOf('web', { namespace });
  expect((await server.review('frozen', pod)).allowed).toBe(true);
  await client.patch(Namespace, { name: namespace }, { metadata: { labels: { frozen: 'true' } } });
  expect((await server.review('frozen', pod)).status.message).toBe('the namespace is frozen');
  expect((await server.review('no-kinds', pod)).status.message).toContain(
    'not been granted access to Kubernetes v1/Namespace',
  );
  expect((await server.review('no-capabilities', pod)).status.message).toContain(
    "'kubernetes/get_resource' host capability",
  );
});

test('lists follow the cluster, with selectors and field masks', async () => {
  const query = {
    api_version: 'v1',
    kind: 'ConfigMap',
    namespace,
    label_selector: 'tier in (web, db)',
    field_selector: null,
    field_masks: ['data.a'],
  };
  const list = () => ask('kubernetes/list_resources_by_namespace', query);
  expect(await list()).toEqual({
    apiVersion: 'v1',
    kind: 'ConfigMapList',
    metadata: {},
    items: [{ ...configMaps, data: { a: 'one' } }],
  });
  await client.create(configMap('other'));
  await client.create(configMap('two', { tier: 'db' }));
  await eventually(list, ({ items }) => expect(items.map(({ data }) => data.a)).toEqual(['one', 'two']));
  const named = await ask('kubernetes/list_resources_all', {
    api_version: 'v1',
    kind: 'ConfigMap',
    field_selector: 'metadata.name=other',
  });
  expect(named.items).toMatchObject([{ metadata: { namespace, name: 'other' } }]);
});

test.each([
  [
    'kubernetes/list_resources_all',
    { api_version: 'v1', kind: 'Secret' },
    'not been granted access to Kubernetes v1/Secret',
  ],
  ['kubernetes/get_resource', { api_version: 'v1', kind: 'ConfigMap', namespace, name: 'none' }, 'not found'],
  [
    'kubernetes/get_resource',
    { api_version: 'v1', kind: 'ConfigMap', namespace, name: '../secrets/a' },
    'cannot be a Kubernetes name',
  ],
  ['kubernetes/get_resource', { kind: 'ConfigMap' }, 'api_version'],
  ['kubernetes/delete', {}, 'unknown operation'],
])('%s refuses %j', async (capability, payload, problem) => {
  expect(await ask(capability, payload)).toContain(problem);
});

test('can_i asks the API server about another user', async () => {
  const may = async (groups) => {
    const review = {
      user: 'ann',
      groups,
      resource_attributes: { verb: 'delete', resource: 'pods', namespace, group: null },
    };
    return (await ask('kubernetes/can_i', { subject_access_review: review, disable_cache: false })).allowed;
  };
  expect([await may(null), await may(['system:masters'])]).toEqual([false, true]);
});

test('Rego policies are given their kinds, each mode in its own form', async () => {
  const dataOf = async (id) => JSON.parse((await server.review(id, podOf('web'))).status.message).data;
  const [one, own] = [{ data: { a: 'one' } }, { kind: 'Namespace' }];
  expect((await dataOf('opa')).kubernetes).toMatchObject({
    configmaps: { [namespace]: { one } },
    namespaces: { default: own },
  });
  expect((await dataOf('gatekeeper')).inventory).toMatchObject({
    namespace: { [namespace]: { v1: { ConfigMap: { one } } } },
    cluster: { v1: { Namespace: { default: own } } },
  });
});

test('any module may log, and one with the capability may look up a name', async () => {
  expect(await ask('tracing/log', { level: 'warning', message: 'mind the gap' }, 'silent')).toBe('');
  await eventually(() => /"level":40.*"policy":"silent".*mind the gap/.test(server.log));
  expect((await ask('net/v1/dns_lookup_host', 'localhost')).ips).toContain('127.0.0.1');
});

test('a certificate is trusted only by its own chain, and in its own time', async () => {
  const [root, other] = [await createAuthority('root', 10), await createAuthority('root', 10)];
  const leaf = await issueCertificate(root, { commonName: 'leaf', usages: ['server'], days: 1 });
  const forged = await issueCertificate(leaf, { commonName: 'forged', usages: ['server'], days: 1 });
  const pem = ({ certificate }) => ({ encoding: 'Pem', data: [...Buffer.from(certificate)] });
  const check = (cert, chain, not_after = '') =>
    ask('crypto/v1/is_certificate_trusted', { cert, cert_chain: chain?.map(pem), not_after });
  const untrusted = { trusted: false, reason: 'Certificate is not trusted by the provided cert chain' };

  expect(
    await check({ encoding: 'Der', data: [...new X509Certificate(leaf.certificate).raw] }, [root]),
  ).toEqual({ trusted: true, reason: '' });
  expect([
    await check(pem(leaf), [other]),
    await check(pem(leaf)),
    await check(pem(forged), [leaf, root]),
  ]).toEqual([untrusted, untrusted, untrusted]);
  expect((await check(pem(leaf), [root], '2999-01-01T00:00:00+01:00')).reason).toContain(
    'after its expiration',
  );
  expect((await check(pem(leaf), [root], '2001-01-01T00:00:00Z')).reason).toContain('before its validity');
  expect(await check(pem({ certificate: 'text' }))).toContain('neither PEM nor DER');
});
