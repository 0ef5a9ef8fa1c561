import { expect, test } from 'vitest';
import { Cluster } from '../../src/api/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  apply,
  conditionOf,
  copiesOf,
  expectSoon,
  find,
  fleet,
  fleetkeel,
  member1,
  newNamespace,
  remove,
  untilFleetIsWhole,
  whileStopped,
} from '../support/fleet.ts';
import { byName, deployment, policy, weighted } from '../support/objects.ts';

// These need a fleet with nothing else on it, or take as long as they do for a user.

async function start(spec) {
  const web = deployment(await newNamespace(), 'web', 2);
  await apply(
    web,
    policy(web.metadata.namespace, 'web', [byName(web)], {
      ...weighted({ member1: 1, member2: 1 }),
      ...spec,
    }),
  );
  await expectSoon(async () => (await conditionOf(web, 'Progressing'))?.reason, 'NewReplicaSetAvailable');
  return web;
}

test('drain returns when the member is empty and its replicas are ready elsewhere', async () => {
  const web = await start({});
  try {
    expect(await succeeds(fleetkeel(['drain', 'member2']))).toContain('member2 is drained');
    expect((await copiesOf(web)).map((copy) => copy?.status.readyReplicas)).toEqual([
      2,
      undefined,
      undefined,
    ]);
  } finally {
    await succeeds(fleetkeel(['uncordon', 'member2']));
    await remove(fleet, web);
  }
});

test('with no setting at all, a member that stops is tainted and its replicas move', async () => {
  const web = await start({ failover: { cluster: {} } });

  await whileStopped('member2', async () => {
    await eventually(
      () => find(member1, web),
      (copy) => copy.status.readyReplicas === 2,
      { timeoutMs: 90_000 },
    );
    expect((await fleet.get(Cluster, { name: 'member2' })).spec.taints).toMatchObject([
      { key: 'cluster.karmada.io/unreachable' },
    ]);
  });

  await untilFleetIsWhole();
  await expectSoon(
    async () => (await copiesOf(web)).map((copy) => copy?.spec.replicas),
    [2, undefined, undefined],
  );
  await remove(fleet, web);
});
