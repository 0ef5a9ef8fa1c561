import { expect, test } from 'vitest';
import { eventually } from '../../src/testing/index.ts';
import {
  apply,
  conditionOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  member1,
  newNamespace,
  remove,
  whileStopped,
  worksOf,
} from '../support/fleet.ts';
import { byKind, job, on, policy } from '../support/objects.ts';

test('while the hub is down, a Job that is made again runs again, and none that is deleted on a member does', async () => {
  const namespace = await newNamespace();
  const [again, finished, unknown] = [
    job(namespace, 'again'),
    job(namespace, 'finished'),
    job(namespace, 'unknown', {}, 'web:broken'),
  ];
  await apply(again, finished, unknown, policy(namespace, 'all', [byKind(again)], on('member1')));
  await Promise.all([again, finished].map((object) => eventually(() => conditionOf(object, 'Complete'))));
  await expectSoon(async () => (await find(fleet, unknown)).status.active, 1);
  const first = await find(member1, again);

  await whileStopped('hub', async () => {
    await Promise.all([remove(fleet, again), remove(member1, finished), remove(member1, unknown)]);
    await fleet.create(again);
  });

  await eventually(() => conditionOf(again, 'Complete'));
  expect((await find(member1, again)).metadata.uid).not.toBe(first.metadata.uid);
  await expectSoon(
    async () => (await conditionOf((await worksOf(unknown))[0], 'Stalled'))?.reason,
    'OutcomeUnknown',
  );
  await expectStill(
    () => Promise.all([find(member1, finished), find(member1, unknown)]),
    [undefined, undefined],
  );
  await remove(fleet, unknown);
});
