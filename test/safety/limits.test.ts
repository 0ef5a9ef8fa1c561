import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { RemovalHold } from '../../src/api/index.ts';
import { Deployment, ServiceAccount, typeMeta } from '../../src/kube/index.ts';
import { binding, grant, userNamed } from '../../src/kube/rbac.ts';
import { eventually } from '../../src/testing/index.ts';
import {
  apply,
  asInput,
  copiesOf,
  expectSoon,
  fleet,
  fleetkeel,
  holdersOf,
  home,
  patch,
  remove,
  tryKubectl,
  unique,
  whileStopped,
} from '../support/fleet.ts';
import {
  expectNoHoldSoon,
  expectPastGathering,
  label,
  listHolds,
  namesOf,
  ownNamespace,
  removals,
  stampsOf,
  theHold,
  untilReady,
} from '../support/holds.ts';
import {
  brakeSettings,
  byKind,
  claim,
  configMap,
  deployment,
  on,
  overridePolicy,
  policy,
  weighted,
  withPod,
} from '../support/objects.ts';

async function accountsOnMember1(count) {
  const namespace = await ownNamespace();
  const accounts = Array.from({ length: count }, (_, index) => ({
    ...typeMeta(ServiceAccount),
    metadata: { namespace, name: `robot-${index}` },
  }));
  await apply(policy(namespace, 'all', [byKind(ServiceAccount)], on('member1')), ...accounts);
  const left = async () => (await namesOf(ServiceAccount, namespace)).length;
  await expectSoon(left, count);
  return { namespace, accounts, left };
}

async function heldClaim() {
  const namespace = await ownNamespace();
  const data = claim(namespace, 'data');
  await apply(policy(namespace, 'data', [byKind(data)], on('member1')), data);
  await expectSoon(() => holdersOf(data), ['member1']);
  await remove(fleet, data);
  return { data, hold: await theHold() };
}

async function metrics() {
  const { ports } = JSON.parse(readFileSync(join(home, 'sandbox.json'), 'utf8'));
  const headers = { authorization: `Bearer ${readFileSync(join(home, 'metrics-token'), 'utf8')}` };
  return (await fetch(`http://127.0.0.1:${ports.hub}/metrics`, { headers })).text();
}

test('eleven deletions at once are held whole, and show in the metrics', async () => {
  const { namespace, accounts, left } = await accountsOnMember1(11);
  for (const account of accounts) await remove(fleet, account);
  expect((await theHold()).spec).toMatchObject({
    reason: 'ManyDeletions',
    message: `11 templates were deleted in the namespace ${namespace} within 10 minutes, and the limit is 10`,
    copies: 11,
  });
  expect(await left()).toBe(11);
  expect(await metrics()).toMatch(/^fleetkeel_removal_holds 1$[^]*^fleetkeel_held_copies 11$/m);
});

test('ten deletions pass, and still count against the eleventh after the hub has restarted', async () => {
  const { accounts, left } = await accountsOnMember1(11);
  for (const account of accounts.slice(1)) await remove(fleet, account);
  await expectSoon(left, 1);
  await whileStopped('hub', () => remove(fleet, accounts[0]));
  expect((await theHold()).spec.removals).toMatchObject([{ name: 'robot-0', clusters: ['member1'] }]);
});

test('FleetSettings changes a limit, and there is only one', async () => {
  const { accounts } = await accountsOnMember1(2);
  await apply(brakeSettings({ deletionsPerFleet: 1 }));
  for (const account of accounts) await remove(fleet, account);
  expect((await theHold()).spec.message).toContain('2 templates were deleted in the fleet');
  await expect(apply({ ...brakeSettings({}), metadata: { name: 'other' } })).rejects.toThrow(
    'is named default',
  );
});

test('removals allow approves in advance, for that namespace only', async () => {
  const { namespace, accounts, left } = await accountsOnMember1(11);
  expect((await fleetkeel(['removals', 'allow', '-n', namespace, '--for', 'soon'])).stderr).toContain(
    'a duration such as 30m',
  );
  expect(await removals('allow', '-n', namespace, '--for', '30m')).toContain('are approved until');
  for (const account of accounts) await remove(fleet, account);
  await expectSoon(left, 0);
  expect((await heldClaim()).hold.spec.reason).toBe('HoldsData');
});

test('deleting a hold decides nothing, and a decision cannot be changed', async () => {
  const { data, hold } = await heldClaim();
  await remove(fleet, hold);
  const [successor] = await eventually(
    listHolds,
    (holds) => holds.length === 1 && holds[0].metadata.name !== hold.metadata.name,
  );
  expect(successor.spec).toEqual(hold.spec);
  await expectPastGathering(() => holdersOf(data), ['member1']);

  await whileStopped('hub', async () => {
    await removals('approve', successor.metadata.name);
    expect((await fleetkeel(['removals', 'reject', successor.metadata.name])).stderr).toContain(
      'a decision cannot be changed',
    );
  });
  await expectSoon(() => holdersOf(data), []);
});

test('approving is a permission of its own, and no approver can add to the list', async () => {
  const { data, hold } = await heldClaim();
  const [editor, approver] = [unique('editor'), unique('approver')];
  const rules = [
    { apiGroups: ['fleetkeel.io'], resources: ['*'], verbs: ['get', 'create', 'update', 'patch', 'delete'] },
  ];
  const grants = [
    ...grant({ name: editor }, rules, userNamed(editor)),
    binding(
      { name: approver },
      { kind: 'ClusterRole', name: 'fleetkeel:removal-approver' },
      userNamed(approver),
    ),
  ];
  await apply(...grants);
  onTestFinished(() => Promise.all(grants.map((object) => remove(fleet, object))));
  const patchAs = (user, spec) =>
    tryKubectl([
      'patch',
      'removalhold',
      hold.metadata.name,
      '--as',
      user,
      '--type=merge',
      '-p',
      JSON.stringify({ spec }),
    ]);

  await expectSoon(
    async () => (await patchAs(editor, { decision: 'Approved' })).stderr,
    expect.stringContaining('needs the verb approve'),
  );
  const brakeOff = await tryKubectl(
    ['create', '--as', editor, '-f', '-'],
    asInput(brakeSettings({ enabled: false })),
  );
  expect(brakeOff.stderr).toContain('needs the verb approve');
  const longer = [...hold.spec.removals, { ...hold.spec.removals[0], name: 'other' }];
  expect((await patchAs(approver, { removals: longer, decision: 'Approved' })).stderr).toContain(
    'Only the hub',
  );
  expect((await fleet.get(RemovalHold, hold.metadata)).spec).toEqual(hold.spec);

  expect((await patchAs(approver, { decision: 'Approved' })).status).toBe(0);
  await expectSoon(() => holdersOf(data), []);
});

test("a move that would take a workload's last healthy copy is held until its replacement is healthy", async () => {
  const namespace = await ownNamespace();
  const web = deployment(namespace, 'web', 1);
  const breaking = (value) =>
    overridePolicy(namespace, 'image', [byKind(web)], {
      targetCluster: { clusterNames: ['member2'] },
      overriders: { imageOverrider: [{ component: 'Tag', operator: 'replace', value }] },
    });
  await apply(breaking('broken'), policy(namespace, 'web', [byKind(web)], on('member1')), web);
  await untilReady(namespace, 1);

  await apply(policy(namespace, 'web', [byKind(web)], on('member2')));
  expect((await theHold()).spec).toMatchObject({
    reason: 'LastHealthyCopy',
    removals: [{ name: 'web', clusters: ['member1'] }],
  });
  expect(await holdersOf(web)).toEqual(['member1', 'member2']);

  await apply(breaking('2'));
  await expectSoon(() => holdersOf(web), ['member2']);
  await expectNoHoldSoon();
});

test('undoing a label edit gives divided replicas back to the held copies, and writes to none of them', async () => {
  const namespace = await ownNamespace();
  const workloads = ['a', 'b'].map((name) => deployment(namespace, name, 6));
  const { placement } = weighted({ member1: 1, member2: 1, member3: 1 });
  const clusterAffinity = {
    labelSelector: { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] },
  };
  await apply(
    policy(namespace, 'all', [byKind(Deployment)], { placement: { ...placement, clusterAffinity } }),
    ...workloads,
  );
  await untilReady(namespace, 6);
  const before = await stampsOf(Deployment, namespace);
  const shares = async () => (await copiesOf(workloads[0])).map((copy) => copy?.spec.replicas);

  onTestFinished(() => label('member3', { tier: null }));
  await label('member3', { tier: 'edge' });
  await theHold();
  await expectSoon(shares, [3, 3, 2]);
  await label('member3', { tier: null });

  await expectNoHoldSoon();
  await expectSoon(shares, [2, 2, 2]);
  expect(await stampsOf(Deployment, namespace)).toMatchObject({
    'member3/a': before['member3/a'],
    'member3/b': before['member3/b'],
  });
  await patch(fleet, workloads[0], { spec: { replicas: 3 } });
  await expectSoon(shares, [1, 1, 1]);
});

test.each([
  ['approve', 0],
  ['reject', 2],
])('a hold lists what its copies brought along, and %s leaves %d of those', async (verb, left) => {
  const namespace = await ownNamespace();
  const names = ['a', 'b'];
  const settings = names.map((name) => configMap(namespace, name));
  const workloads = names.map((name) =>
    withPod(deployment(namespace, name, 1), { volumes: [{ name: 'v', configMap: { name } }] }),
  );
  const placed = (...members) =>
    policy(namespace, 'all', [byKind(Deployment)], { ...on(...members), propagateDeps: true });
  await apply(placed('member1', 'member2'), ...settings, ...workloads);
  await untilReady(namespace, 8);

  await apply(placed('member1'));
  await theHold();
  await apply(placed('member1', 'member2'));
  await expectNoHoldSoon();
  await apply(placed('member1'));
  const { metadata, spec } = await theHold();
  expect(spec.removals.map(({ kind }) => kind)).toEqual([
    'ConfigMap',
    'ConfigMap',
    'Deployment',
    'Deployment',
  ]);

  await removals(verb, metadata.name);
  await untilReady(namespace, 4);
  await expectNoHoldSoon();
  expect(
    (await Promise.all(settings.map(holdersOf))).filter((holders) => holders.includes('member2')),
  ).toHaveLength(left);
});
