import { expect, test } from 'vitest';
import { Pod, typeMeta } from '../src/kube/index.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  conditionOf,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  kubectl,
  member1,
  member2,
  newNamespace,
  patch,
  remove,
  statusJson,
  worksOf,
} from './support/fleet.ts';
import { byKind, job, on, overridePolicy, podSpec, policy, weighted } from './support/objects.ts';

const waitFor = ({ metadata }, condition) =>
  kubectl([
    '-n',
    metadata.namespace,
    'wait',
    `--for=condition=${condition}`,
    `job/${metadata.name}`,
    '--timeout=60s',
  ]);
const onTwo = (object) =>
  policy(object.metadata.namespace, 'all', [byKind(object)], on('member1', 'member2'));
const uidsOf = async (object) => (await copiesOf(object)).map((copy) => copy?.metadata.uid);

test('a Job is complete when it is on every member, with its counts summed', async () => {
  const once = job(await newNamespace(), 'once', { parallelism: 3, completions: 6 });
  await apply(
    once,
    policy(once.metadata.namespace, 'all', [byKind(once)], weighted({ member1: 2, member2: 1 })),
  );

  await waitFor(once, 'Complete');

  expect((await find(fleet, once)).status).toMatchObject({
    succeeded: 6,
    startTime: expect.any(String),
    completionTime: expect.any(String),
  });
  expect((await copiesOf(once)).map((copy) => copy?.status.succeeded)).toEqual([4, 2, undefined]);
});

test('a Job that fails on one member is Failed on the fleet API, and status names the member', async () => {
  const doomed = job(await newNamespace(), 'doomed', {}, 'web:broken');
  await apply(doomed, onTwo(doomed));
  await expectSoon(async () => (await find(fleet, doomed)).status.active, 2);

  await patch(member2, doomed, { spec: { activeDeadlineSeconds: 1 } });

  await waitFor(doomed, 'Failed');
  expect(await conditionOf(doomed, 'FailureTarget')).toMatchObject({
    reason: 'DeadlineExceeded',
    message: expect.stringContaining('Failed on member2'),
  });
  expect(await conditionOf(doomed, 'Complete')).toBeUndefined();
  const [{ copies }] = (await statusJson('-n', doomed.metadata.namespace)).workloads;
  expect(copies[1]).toMatchObject({ state: 'Failed', message: expect.stringContaining('deadline') });
});

test.each(['Background', 'Orphan'])(
  'a Job made again after a %s deletion replaces its copies, and inherits no status',
  async (propagationPolicy) => {
    const namespace = await newNamespace();
    const first = job(namespace, 'hook');
    await apply(first, onTwo(first));
    await waitFor(first, 'Complete');

    for (const image of ['web:1', 'web:broken']) {
      const before = await uidsOf(first);
      await fleet.delete(first, first.metadata, { propagationPolicy });
      await expectSoon(() => find(fleet, first), undefined);
      await fleet.create(job(namespace, 'hook', {}, image));
      if (image === 'web:1') await waitFor(first, 'Complete');
      else await expectSoon(async () => (await find(fleet, first)).status.active, 2);
      expect((await uidsOf(first)).filter((uid) => uid && !before.includes(uid))).toHaveLength(2);
    }
    expect((await find(fleet, first)).status).toEqual({ active: 2, startTime: expect.any(String) });
  },
);

test('a Job that was preserved is replaced by the next of its name', async () => {
  const hook = job(await newNamespace(), 'hook');
  await apply(
    hook,
    policy(hook.metadata.namespace, 'all', [byKind(hook)], {
      ...on('member1'),
      preserveResourcesOnDeletion: true,
    }),
  );
  await waitFor(hook, 'Complete');
  const before = await uidsOf(hook);
  await remove(fleet, hook);
  await expectSoon(() => worksOf(hook), []);
  expect(await uidsOf(hook)).toEqual(before);

  await fleet.create(hook);

  await waitFor(hook, 'Complete');
  expect(await uidsOf(hook)).not.toEqual(before);
});

test('a Job still completes when the Work of a member that has finished it is deleted', async () => {
  const namespace = await newNamespace();
  const once = job(namespace, 'once');
  const plaintext = [{ operator: 'replace', path: '/spec/suspend', value: true }];
  const holding = overridePolicy(namespace, 'hold', [byKind(once)], {
    targetCluster: { clusterNames: ['member2'] },
    overriders: { plaintext },
  });
  await apply(
    holding,
    policy(namespace, 'all', [byKind(once)], { ...on('member1', 'member2'), dependentOverrides: ['hold'] }),
    once,
  );
  const [work] = await eventually(
    () => worksOf(once),
    ([first]) => first?.status?.manifestStatuses[0].status.completionTime !== undefined,
  );

  await remove(member1, once);
  await remove(fleet, work);
  await apply(onTwo(once));
  await remove(fleet, holding);

  await waitFor(once, 'Complete');
  expect(await holdersOf(once)).toEqual(['member2']);
});

test('a Pod made again replaces its copies', async () => {
  const pod = {
    ...typeMeta(Pod),
    metadata: { namespace: await newNamespace(), name: 'solo' },
    spec: podSpec(),
  };
  await apply(pod, onTwo(pod));
  await kubectl(['-n', pod.metadata.namespace, 'wait', '--for=condition=Ready', 'pod/solo', '--timeout=60s']);
  const before = await uidsOf(pod);

  await remove(fleet, pod);
  await fleet.create(pod);

  await expectSoon(async () => (await find(fleet, pod)).status.phase, 'Running');
  expect((await uidsOf(pod)).filter((uid) => uid && !before.includes(uid))).toHaveLength(2);
});

test('a finished Job that is deleted on a member is not run again, and one that had not finished is', async () => {
  const namespace = await newNamespace();
  const [finished, running] = [job(namespace, 'finished'), job(namespace, 'running', {}, 'web:broken')];
  await apply(finished, running, onTwo(finished));
  await waitFor(finished, 'Complete');
  await expectSoon(async () => (await find(fleet, running)).status.active, 2);
  const { uid } = (await find(member1, running)).metadata;

  await Promise.all([remove(member1, finished), remove(member1, running)]);
  await eventually(
    () => find(member1, running),
    (copy) => copy !== undefined && copy.metadata.uid !== uid,
  );
  await patch(fleet, finished, { metadata: { labels: { edited: 'yes' } } });
  await apply(policy(namespace, 'all', [byKind(finished)]));
  await expectSoon(() => holdersOf(running), ['member1', 'member2', 'member3']);
  await expectStill(() => holdersOf(finished), ['member2']);

  const [work] = await worksOf(finished);
  await remove(fleet, work);
  await eventually(
    () => find(fleet, work),
    (again) => again !== undefined && again.metadata.uid !== work.metadata.uid,
  );
  await expectStill(() => holdersOf(finished), ['member2']);
});

test('ttlSecondsAfterFinished deletes the template, and so its copies, once it has finished', async () => {
  const namespace = await newNamespace();
  const spec = { ttlSecondsAfterFinished: 1, suspend: true };
  const [brief, lasting] = [
    job(namespace, 'brief', spec),
    job(namespace, 'lasting', { ttlSecondsAfterFinished: 2 ** 31 - 1 }),
  ];
  await apply(brief, lasting, onTwo(brief));
  await waitFor(brief, 'Suspended');
  await waitFor(lasting, 'Complete');
  await expectStill(() => holdersOf(brief), ['member1', 'member2']);

  await patch(fleet, brief, { spec: { suspend: false } });

  await expectSoon(() => find(fleet, brief), undefined);
  await expectSoon(() => holdersOf(brief), []);
  expect(await holdersOf(lasting)).toEqual(['member1', 'member2']);
});
