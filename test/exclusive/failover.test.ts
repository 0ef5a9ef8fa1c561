import { describe, expect, test } from 'vitest';
import { Cluster } from '../../src/api/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  fleetkeel,
  holdersOf,
  kubectl,
  member1,
  member2,
  member3,
  newNamespace,
  patch,
  remove,
  untilFleetIsWhole,
  whileStopped,
} from '../support/fleet.ts';
import {
  byName,
  claim,
  configMap,
  deployment,
  job,
  on,
  overridePolicy,
  policy,
  weighted,
} from '../support/objects.ts';

const EVEN = weighted({ member1: 1, member2: 1, member3: 1 });
const replicasOf = async (object) => (await copiesOf(object)).map((copy) => copy?.spec.replicas);
const place = (object, spec) =>
  apply(object, policy(object.metadata.namespace, object.metadata.name, [byName(object)], spec));
const rolledOut = ({ metadata }) =>
  kubectl(['-n', metadata.namespace, 'rollout', 'status', `deployment/${metadata.name}`, '--timeout=60s']);
const evicted = async (object) => (await conditionOf(bindingOf(object), 'Evicted'))?.reason;
const taintsOf = async (name) =>
  (await fleet.get(Cluster, { name })).spec.taints?.map(({ key, effect }) => `${key}:${effect}`);
const taintAfter = (seconds) =>
  fleet.patch(
    Cluster,
    { name: 'member2' },
    { metadata: { annotations: { 'fleetkeel.io/taint-after-seconds': seconds } } },
  );

test('when a member stops, a failover policy moves its replicas, a plain one deletes nothing, and its return brings it in line', async () => {
  const namespace = await newNamespace();
  const [moving, direct, plain, named] = ['moving', 'direct', 'plain', 'named'].map((name) =>
    deployment(namespace, name, 6),
  );
  await place(moving, { ...EVEN, failover: { cluster: {} } });
  await place(direct, { ...EVEN, failover: { cluster: { purgeMode: 'Directly' } } });
  await place(plain, EVEN);
  await place(named, { ...on('member2'), failover: { cluster: {} } });
  await Promise.all([moving, direct, plain, named].map(rolledOut));
  const kept = await Promise.all([plain, named].map((object) => find(member2, object)));
  const onOthers = (object) =>
    Promise.all([member1, member3].map(async (member) => (await find(member, object)).spec.replicas));
  const [hook, fresh] = [job(namespace, 'hook'), configMap(namespace, 'fresh')];

  await taintAfter('4');
  await whileStopped('member2', async () => {
    await expectSoon(() => taintsOf('member2'), ['cluster.karmada.io/unreachable:NoSchedule']);
    await expectSoon(
      () => Promise.all([moving, direct].map(onOthers)),
      [
        [3, 3],
        [3, 3],
      ],
    );
    await expectSoon(
      () => Promise.all([moving, direct, named].map(evicted)),
      [undefined, undefined, 'NowhereToGo'],
    );
    expect(await onOthers(plain)).toEqual([2, 2]);

    await kubectl(['-n', namespace, 'set', 'image', 'deployment/plain', 'web=web:2']);
    await rolledOut(plain);
    expect(await conditionOf(plain, 'MembersReachable')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('member2'),
    });
    await expectSoon(async () => (await conditionOf(named, 'Available')).status, 'False');
    await Promise.all([place(hook, {}), place(fresh, {})]);
    await kubectl(['-n', namespace, 'wait', '--for=condition=Complete', 'job/hook', '--timeout=60s']);
  }).finally(() => taintAfter(null));

  await untilFleetIsWhole();
  await expectSoon(
    () => Promise.all([moving, direct].map(replicasOf)),
    [
      [3, undefined, 3],
      [3, undefined, 3],
    ],
  );
  await expectSoon(async () => (await find(member2, plain)).spec.template.spec.containers[0].image, 'web:2');
  await eventually(() => find(member2, fresh));
  await expectSoon(
    () => Promise.all([conditionOf(plain, 'MembersReachable'), evicted(named)]),
    [undefined, undefined],
  );
  for (const copy of kept) expect((await find(member2, copy)).metadata.uid).toBe(copy.metadata.uid);
  await expectStill(
    () => Promise.all([replicasOf(moving), holdersOf(hook)]),
    [
      [3, undefined, 3],
      ['member1', 'member3'],
    ],
  );

  await patch(fleet, moving, { spec: { replicas: 9 } });
  await expectSoon(() => replicasOf(moving), [3, 3, 3]);
  for (const object of [moving, direct, plain, named, hook, fresh]) await remove(fleet, object);
});

describe('a drain', () => {
  const breakOn = (object, member) =>
    overridePolicy(object.metadata.namespace, 'break', [byName(object)], {
      targetCluster: { clusterNames: [member] },
      overriders: { imageOverrider: [{ component: 'Tag', operator: 'replace', value: 'broken' }] },
    });
  const drain = async (...flags) => {
    const { status, stdout } = await fleetkeel(['drain', 'member3', '-o', 'json', ...flags]);
    return { status, remainders: JSON.parse(stdout).remainders };
  };

  test('follows a cordon, waits for healthy replacements, keeps what it must, and says what is left', async () => {
    const namespace = await newNamespace();
    const [web, settings] = [deployment(namespace, 'web', 2), configMap(namespace, 'settings')];
    const [only, tolerant, later] = ['only', 'tolerant', 'later'].map((name) => configMap(namespace, name));
    const data = claim(namespace, 'data');
    const clusterAffinities = ['member3', 'member1'].map((name) => ({
      affinityName: name,
      clusterNames: [name],
    }));
    await apply(
      web,
      settings,
      data,
      breakOn(web, 'member1'),
      policy(namespace, 'app', [web, settings, data].map(byName), { placement: { clusterAffinities } }),
    );
    await place(only, on('member3'));
    await place(tolerant, { placement: { clusterTolerations: [{ operator: 'Exists' }] } });
    await rolledOut(web);
    await Promise.all(
      [only, tolerant, settings, data].map((object) => eventually(() => find(member3, object))),
    );
    const own = ({ remainders }) =>
      remainders
        .filter((left) => left.namespace === namespace)
        .map(({ name, state }) => `${name} ${state}`)
        .toSorted();

    try {
      await succeeds(fleetkeel(['cordon', 'member3']));
      await place(later, {});
      await expectSoon(() => holdersOf(later), ['member1', 'member2']);
      expect(await succeeds(fleetkeel(['status', '-n', namespace]))).toContain(
        'cluster.karmada.io/unschedulable:NoSchedule',
      );
      expect(await holdersOf(web)).toEqual(['member3']);

      await expectSoon(
        async () => own(await drain('--timeout', '0')),
        ['data Kept', 'only Stuck', 'settings Leaving', 'tolerant Kept', 'web Leaving'],
      );
      await Promise.all([web, settings].map((object) => eventually(() => find(member1, object))));
      await expectStill(
        () => Promise.all([web, settings].map(holdersOf)),
        [
          ['member1', 'member3'],
          ['member1', 'member3'],
        ],
      );

      await remove(fleet, breakOn(web, 'member1'));
      await expectSoon(() => Promise.all([web, settings].map(holdersOf)), [['member1'], ['member1']]);
      await eventually(
        () => drain('--timeout', '1'),
        (outcome) => {
          expect(own(outcome)).toEqual(['data Kept', 'only Stuck', 'tolerant Kept']);
          expect(outcome.status).toBe(1);
        },
      );
    } finally {
      await succeeds(fleetkeel(['uncordon', 'member3']));
    }
    await expectSoon(() => holdersOf(later), ['member1', 'member2', 'member3']);
    expect(await holdersOf(web)).toEqual(['member1']);
  });

  test('of a member that does not exist fails in one line', async () => {
    expect(await fleetkeel(['drain', 'nobody'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('There is no member nobody'),
    });
  });
});

test("a person's NoExecute taint is dated, and evicts when its toleration runs out", async () => {
  const namespace = await newNamespace();
  const [patient, brief] = [configMap(namespace, 'patient'), configMap(namespace, 'brief')];
  const tolerating = (tolerationSeconds) => ({
    placement: { clusterTolerations: [{ key: 'repairs', operator: 'Exists', tolerationSeconds }] },
  });
  await place(patient, tolerating(3600));
  await place(brief, tolerating(2));
  await Promise.all([patient, brief].map((object) => eventually(() => find(member1, object))));

  await fleet.patch(
    Cluster,
    { name: 'member1' },
    { spec: { taints: [{ key: 'repairs', effect: 'NoExecute' }] } },
  );
  try {
    await expectSoon(() => holdersOf(brief), ['member2', 'member3']);
    expect(await holdersOf(patient)).toEqual(['member1', 'member2', 'member3']);
  } finally {
    await fleet.patch(Cluster, { name: 'member1' }, { spec: { taints: null } });
  }
  await expectSoon(() => holdersOf(brief), ['member1', 'member2', 'member3']);
});

test('a protected Cluster can be neither deleted nor unjoined', async () => {
  const protect = (value) =>
    fleet.patch(
      Cluster,
      { name: 'member1' },
      { metadata: { labels: { 'resourcetemplate.karmada.io/deletion-protected': value } } },
    );
  const { labels } = (await protect('Always')).metadata;
  try {
    await expect(fleet.delete(Cluster, { name: 'member1' }, { dryRun: true })).rejects.toThrow(
      'is protected',
    );
    expect(await fleetkeel(['unjoin', 'member1'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('is protected'),
    });
    expect((await fleet.get(Cluster, { name: 'member1' })).metadata.labels).toEqual(labels);
  } finally {
    await protect(null);
  }
});
