import { beforeAll, expect, test } from 'vitest';
import { ClusterPolicyReport, PolicyReport } from '../../src/api/admission/reports.ts';
import { Namespace, typeMeta } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { create, enableOnMember1, namespaceOnMember1, PATIENT } from '../support/enforcement.js';
import { expectSoon, find, member1, patch, remove, unique } from '../support/fleet.ts';
import { moduleAt } from '../support/policy-modules.js';
import { admissionPolicy, inNamespace, onCreating } from '../support/policy-objects.js';
import { cel, podOf } from '../support/policy-server.js';

beforeAll(enableOnMember1);

const expectAudit = (policy, summary) =>
  eventually(
    async () => (await find(member1, policy)).status?.audit,
    (audit) => expect(audit).toEqual(summary),
    PATIENT,
  );
const reportsIn = async (namespace) => (await member1.list(PolicyReport, { namespace })).items;

test('existing objects get a report each, which follows their policies and goes with them', async () => {
  const namespace = await namespaceOnMember1();
  const [good, bad] = await Promise.all(
    [podOf('good', { namespace }), podOf('bad', { namespace, privileged: true })].map((pod) =>
      member1.create(pod),
    ),
  );
  // Another tool's, under the name that ours would have.
  await member1.create({
    ...typeMeta(PolicyReport),
    metadata: { namespace, name: good.metadata.uid },
    results: [{ policy: 'theirs' }],
  });
  const annotations = { 'io.kubewarden.policy.severity': 'high', 'io.kubewarden.policy.category': 'PSP' };
  const scope = { ...inNamespace(namespace), mode: 'monitor' };
  const policy = admissionPolicy(namespace, { module: moduleAt('no-privileged'), ...scope }, { annotations });
  const erring = admissionPolicy(unique('erring'), {
    ...cel('object.nothing'),
    ...scope,
    matchConditions: [{ name: 'good', expression: "object.metadata.name == 'good'" }],
  });
  await create(
    policy,
    erring,
    admissionPolicy(unique('unaudited'), { ...cel('false'), ...scope, backgroundAudit: false }),
  );

  await expectAudit(policy, { pass: 1, fail: 1, error: 0 });
  await expectAudit(erring, { pass: 0, fail: 0, error: 1 });
  const { uid } = bad.metadata;
  expect(await member1.get(PolicyReport, { namespace, name: uid })).toMatchObject({
    metadata: {
      labels: { 'app.kubernetes.io/managed-by': 'kubewarden' },
      ownerReferences: [{ kind: 'Pod', uid }],
    },
    scope: { kind: 'Pod', name: 'bad', uid },
    summary: { pass: 0, fail: 1 },
    results: [
      {
        source: 'kubewarden',
        policy: `clusterwide-${namespace}`,
        result: 'fail',
        message: 'the container main is privileged',
        severity: 'high',
        category: 'PSP',
      },
    ],
  });

  const results = async () =>
    (await reportsIn(namespace))
      .flatMap((report) => report.results.map(({ result = 'theirs' }) => result))
      .toSorted();
  expect(await results()).toEqual(['error', 'fail', 'pass', 'theirs']);
  await remove(member1, erring);
  await expectSoon(results, ['fail', 'pass', 'theirs']);
  await patch(member1, policy, { spec: { backgroundAudit: false } });
  await expectSoon(results, ['theirs']);
  await expectAudit(policy, undefined);
});

test('what is in no namespace gets a cluster report, and what cannot be scanned is named', async () => {
  const name = await namespaceOnMember1();
  const rules = [...onCreating('namespaces', 'secrets'), { ...onCreating('*')[0], apiGroups: ['batch'] }];
  const policy = admissionPolicy(name, { ...cel('false'), ...inNamespace(name), mode: 'monitor', rules });
  await create(policy);
  const skipped = ['resources that only a wildcard matches', 'secrets: the controller may not list them'];
  await expectAudit(policy, { pass: 0, fail: 1, error: 0, skipped });
  const { metadata } = await member1.get(Namespace, { name });
  expect((await member1.get(ClusterPolicyReport, { name: metadata.uid })).summary.fail).toBe(1);
});
