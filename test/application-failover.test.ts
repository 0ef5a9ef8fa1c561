import { expect, test } from 'vitest';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  member1,
  member2,
  newNamespace,
  patch,
  remove,
} from './support/fleet.ts';
import { byName, deployment, overridePolicy, policy } from './support/objects.ts';

const evicted = async (object) => (await conditionOf(bindingOf(object), 'Evicted'))?.reason;
const breaking = (web, ...clusterNames) =>
  overridePolicy(web.metadata.namespace, 'break', [byName(web)], {
    targetCluster: { clusterNames },
    overriders: { imageOverrider: [{ component: 'Tag', operator: 'replace', value: 'broken' }] },
  });

/** A Deployment that runs on member1 and has member2 to fall back on. */
async function start(application) {
  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 1);
  const placement = {
    clusterAffinities: ['member1', 'member2'].map((name) => ({ affinityName: name, clusterNames: [name] })),
  };
  await apply(web, policy(namespace, 'web', [byName(web)], { placement }));
  await expectSoon(async () => (await conditionOf(web, 'Progressing'))?.reason, 'NewReplicaSetAvailable');
  const failover = { application: { decisionConditions: { tolerationSeconds: 1 }, ...application } };
  await apply(policy(namespace, 'web', [byName(web)], { placement, failover }));
  return web;
}

test('Gracefully keeps the old copy past its grace period, says so, and removes it when the new one is healthy', async () => {
  const web = await start({ gracePeriodSeconds: 1 });
  await apply(breaking(web, 'member1', 'member2'));

  await expectSoon(
    async () => (await conditionOf(bindingOf(web), 'Evicted'))?.message,
    expect.stringContaining('grace period is over'),
  );
  await expectStill(() => holdersOf(web), ['member1', 'member2']);
  expect((await find(fleet, bindingOf(web))).spec.gracefulEvictionTasks).toMatchObject([
    { fromCluster: 'member1', reason: 'ApplicationFailure' },
  ]);

  await apply(breaking(web, 'member1'));
  await expectSoon(() => holdersOf(web), ['member2']);
  expect((await find(member2, web)).status.readyReplicas).toBe(1);
  await expectSoon(() => evicted(web), undefined);
});

test('Directly removes the old copy before it makes the new one', async () => {
  const web = await start({ purgeMode: 'Directly' });
  await apply(breaking(web, 'member1', 'member2'));

  await eventually(() => find(member2, web));
  expect(await find(member1, web)).toBeUndefined();
  await expectSoon(() => evicted(web), 'NowhereToGo');
  await expectStill(() => holdersOf(web), ['member2']);
  await remove(fleet, web);
});

test('Never leaves the old copy until a person lets it go', async () => {
  const web = await start({ purgeMode: 'Never' });
  await apply(breaking(web, 'member1'));

  await expectSoon(async () => (await find(member2, web))?.status.readyReplicas, 1);
  await expectSoon(() => evicted(web), 'DeletionSuppressed');
  await expectStill(() => holdersOf(web), ['member1', 'member2']);

  await patch(fleet, bindingOf(web), [
    { op: 'replace', path: '/spec/gracefulEvictionTasks/0/suppressDeletion', value: false },
  ]);
  await expectSoon(() => holdersOf(web), ['member2']);
});

test('a grace period that nothing would use is refused', async () => {
  const failover = { application: { decisionConditions: {}, purgeMode: 'Directly', gracePeriodSeconds: 5 } };
  const refused = policy('default', 'refused', [byName(deployment('default', 'web'))], { failover });
  await expect(fleet.create(refused, { dryRun: true })).rejects.toThrow('needs the purgeMode Gracefully');
});
