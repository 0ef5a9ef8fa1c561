import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { Client, typeMeta } from '../../kube/index.ts';
import { installKinds } from '../../runtime/index.ts';
import * as api from '../index.ts';
import { POLICY_KINDS } from './policies.ts';

const client = new Client(inject('cluster').config);
beforeAll(() => installKinds(client, [api.PolicyServer, ...POLICY_KINDS]));
afterAll(() => client.close());

const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] };
const make =
  (kind, base) =>
  (spec, name = 'checked') => ({ ...typeMeta(kind), metadata: { name }, spec: { ...base, ...spec } });
const single = { module: 'a', mutating: false, rules: [rule] };
const several = {
  expression: 'a() && !b()',
  message: 'no',
  policies: { a: { module: 'a' }, b: { module: 'b' } },
  rules: [rule],
};
const server = make(api.PolicyServer, { image: 'a', replicas: 1 });
const [policy, namespaced] = [api.ClusterAdmissionPolicy, api.AdmissionPolicy].map((kind) =>
  make(kind, single),
);
const [group, namespacedGroup] = [api.ClusterAdmissionPolicyGroup, api.AdmissionPolicyGroup].map((kind) =>
  make(kind, several),
);
const withRule = (fields) => ({ rules: [{ ...rule, ...fields }] });
const timed = (...seconds) => ({
  policies: {
    a: { module: 'a', timeoutEvalSeconds: seconds[0] },
    b: { module: 'b', timeoutEvalSeconds: seconds[1] },
  },
});

test.each([
  server({
    limits: { cpu: 1, memory: '1Gi' },
    requests: { cpu: '500m', memory: '1G', other: 5 },
    minAvailable: '50%',
  }),
  server({ namespacedPoliciesCapabilities: ['*', 'oci/*', 'oci/v1/*', 'kubernetes/can_i'] }),
  { ...server({}), apiVersion: 'policies.kubewarden.io/v1alpha2' },
  policy(withRule({ apiGroups: ['*'], resources: ['*/*'] })),
  namespaced(withRule({ apiVersions: ['*'], resources: ['*'] })),
  group({ expression: '!( a ( )==true ) ||\n b() != false', ...timed(5, 5) }),
  namespacedGroup({}),
])('a sound $kind is taken: %#', async (object) => {
  expect((await client.create(object, { dryRun: true })).spec).toMatchObject(object.spec);
});

test.each([
  [server({}, 'a'.repeat(50)), 'at most 49 characters'],
  [server({ minAvailable: 1, maxUnavailable: 1 }), 'cannot both be set'],
  [server({ limits: { cpu: '-1' } }), 'spec.limits[cpu]'],
  [server({ requests: { memory: '1GB' } }), 'must be a quantity'],
  [
    server({ limits: { memory: '1G' }, requests: { memory: '1Gi' } }),
    'cannot be greater than that in limits',
  ],
  [server({ webhookPort: 8081 }), 'must differ'],
  [server({ metricsPort: 65_536 }), 'spec.metricsPort'],
  [server({ namespacedPoliciesCapabilities: ['oci'] }), 'spec.namespacedPoliciesCapabilities[0]'],
  [policy({ rules: [] }), 'spec.rules'],
  [policy(withRule({ operations: [] })), 'spec.rules[0].operations'],
  [policy(withRule({ resources: [''] })), 'spec.rules[0].resources[0]'],
  [policy(withRule({ apiVersions: undefined })), 'spec.rules[0].apiVersions'],
  [policy({ timeoutEvalSeconds: 11 }), 'cannot be greater than timeoutSeconds'],
  [policy({ timeoutSeconds: 31 }), 'spec.timeoutSeconds'],
  [
    policy({
      matchConditions: [
        { name: 'a', expression: 'true' },
        { name: 'a', expression: 'false' },
      ],
    }),
    'Duplicate value',
  ],
  [policy({ matchConditions: [{ name: 'a b', expression: 'true' }] }), 'spec.matchConditions[0].name'],
  [namespaced(withRule({ apiGroups: ['*'], resources: ['*'] })), 'wildcards for both'],
  [
    namespaced(withRule({ apiGroups: ['wgpolicyk8s.io'], resources: ['policyreports/status'] })),
    'cannot match policyreports',
  ],
  [
    namespacedGroup(withRule({ apiGroups: ['*'], resources: ['policyreports'] })),
    'cannot match policyreports',
  ],
  [group({ policies: {} }), 'spec.policies'],
  [group({ message: '' }), 'spec.message'],
  [group({ expression: 'true', policies: { while: { module: 'a' } } }), 'no reserved word'],
  [group({ expression: 'true', policies: { 'a-b': { module: 'a' } } }), 'CEL identifier'],
  [group({ expression: 'a() && c()' }), 'not in policies'],
  [group({ expression: 'a() + b()' }), 'may only call members'],
  [group({ expression: '(a() && b()' }), 'may only call members'],
  [group(timed(6, 5)), 'the sum of'],
])('a $kind is refused: %#', async (object, problem) => {
  await expect(client.create(object, { dryRun: true })).rejects.toThrow(problem);
});

test('a policy gets its defaults, keeps its server, and may go back to monitor', async () => {
  const { metadata, spec } = await client.create(policy({}, 'edited'));
  expect(spec).toMatchObject({
    policyServer: 'default',
    mode: 'protect',
    backgroundAudit: true,
    timeoutSeconds: 10,
  });
  const edit = (fields) => client.patch(api.ClusterAdmissionPolicy, metadata, { spec: fields });
  await expect(edit({ policyServer: 'other' })).rejects.toThrow('policyServer cannot change');
  expect((await edit({ mode: 'monitor' })).spec.mode).toBe('monitor');
});
