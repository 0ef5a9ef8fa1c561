import { expect, test } from 'vitest';
import { ConfigMap, Namespace, typeMeta } from '../src/kube/index.ts';
import { eventually } from '../src/testing/index.ts';
import { succeeds } from './support/cli.ts';
import {
  apply,
  asInput,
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
  newNamespace,
  patch,
  remove,
  statusJson,
  unique,
  whileStopped,
  worksOf,
} from './support/fleet.ts';
import { byKind, byName, configMap, deployment, on, policy, weighted } from './support/objects.ts';

const preserving = { preserveResourcesOnDeletion: true };

/** A template that a preserving policy puts on member1, and a broader policy that would take it to member2. */
async function contested() {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  const own = policy(namespace, 'own', [byName(settings)], { ...on('member1'), ...preserving });
  await apply(own, settings);
  await expectSoon(() => holdersOf(settings), ['member1']);
  await apply(policy(undefined, namespace, [{ ...byKind(ConfigMap), namespace }], on('member1', 'member2')));
  return { settings, own };
}

test.each([
  ['fleetkeel delete', (settings, own) => succeeds(fleetkeel(['delete', '-f', '-'], asInput(settings, own)))],
  ['deleting the policy first', (settings, own) => remove(fleet, own).then(() => remove(fleet, settings))],
])('a teardown by %s does not hand the template to a broader policy on the way', async (_how, tearDown) => {
  const { settings, own } = await contested();
  await tearDown(settings, own);
  await expectSoon(() => worksOf(settings), []);
  expect(await holdersOf(settings)).toEqual(['member1']);
});

test('a template that outlives its policy passes to the broader one', async () => {
  const { settings, own } = await contested();
  await remove(fleet, own);
  await expectSoon(() => holdersOf(settings), ['member1', 'member2']);
});

test('deleting with --cascade=orphan leaves the copies, and a new template of that name picks them up', async () => {
  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 1);
  await apply(web, policy(namespace, 'web', [byName(web)], on('member1')));
  await expectSoon(async () => (await conditionOf(bindingOf(web), 'FullyApplied'))?.status, 'True');
  const { uid } = (await find(member1, web)).metadata;

  await whileStopped('hub', () =>
    kubectl(['-n', namespace, 'delete', 'deployment', 'web', '--cascade=orphan']),
  );
  await expectSoon(() => worksOf(web), []);
  await apply(deployment(namespace, 'web', 2));

  await expectSoon(async () => (await find(member1, web)).spec.replicas, 2);
  expect((await find(member1, web)).metadata.uid).toBe(uid);
  await remove(fleet, web);
  await expectSoon(() => holdersOf(web), []);
});

test('a deleted Work is made again even with no policy, so that its copy still goes with the template', async () => {
  const namespace = await newNamespace();
  const [unmanaged, gone] = [configMap(namespace, 'unmanaged'), configMap(namespace, 'gone')];
  const one = policy(namespace, 'one', [byKind(ConfigMap)], on('member1'));
  await apply(unmanaged, gone, one);
  await expectSoon(() => Promise.all([unmanaged, gone].map(holdersOf)), [['member1'], ['member1']]);
  const [[first], [second]] = await Promise.all([unmanaged, gone].map(worksOf));

  await whileStopped('hub', async () => {
    for (const object of [one, first, second, gone]) await remove(fleet, object);
    expect((await fleetkeel(['status'])).stderr).toContain('warning: No hub is running');
  });

  await expectSoon(() => holdersOf(gone), []);
  await eventually(
    () => worksOf(unmanaged),
    ([again]) => again !== undefined && again.metadata.uid !== first.metadata.uid,
  );
  expect(await holdersOf(unmanaged)).toEqual(['member1']);
  expect((await statusJson()).hub.running).toBe(true);
  await remove(fleet, unmanaged);
  await expectSoon(() => holdersOf(unmanaged), []);
});

test('under preserveResourcesOnDeletion, a share that falls to zero is scaled down and not left running', async () => {
  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 4);
  const replicas = async () => (await copiesOf(web)).map((copy) => copy?.spec.replicas);
  await apply(
    web,
    policy(namespace, 'web', [byName(web)], { ...weighted({ member1: 3, member2: 1 }), ...preserving }),
  );
  await expectSoon(replicas, [3, 1, undefined]);
  await patch(fleet, web, { spec: { replicas: 1 } });
  await expectSoon(replicas, [1, 0, undefined]);
  await patch(fleet, web, { spec: { replicas: 4 } });
  await expectSoon(replicas, [3, 1, undefined]);
});

test('a policy that selects a Namespace can preserve it', async () => {
  const namespace = { ...typeMeta(Namespace), metadata: { name: unique('kept') } };
  await apply(policy(undefined, namespace.metadata.name, [byName(namespace)], preserving), namespace);
  await eventually(() => find(member1, namespace));
  await remove(fleet, namespace);
  await expectSoon(() => worksOf(namespace), []);
  expect((await find(member1, namespace)).status.phase).toBe('Active');
});

test("a namespace that a member had of its own, and then deletes, comes back with the fleet's contents", async () => {
  const namespace = await member1.create({ ...typeMeta(Namespace), metadata: { name: unique('borrowed') } });
  const { name } = namespace.metadata;
  const settings = configMap(name, 'settings');
  await apply(
    { ...typeMeta(Namespace), metadata: { name } },
    settings,
    policy(name, 'one', [byKind(settings)], on('member1')),
  );
  const { metadata } = await eventually(() => find(member1, settings));

  await remove(member1, namespace);

  await eventually(
    () => find(member1, settings),
    (copy) => copy !== undefined && copy.metadata.uid !== metadata.uid,
    { timeoutMs: 60_000 },
  );
});

test('a template whose deletion waits for a finalizer keeps its copies, and status says why', async () => {
  const namespace = await newNamespace();
  const held = configMap(namespace, 'held', {}, { finalizers: ['example.test/hold'] });
  await apply(held, policy(namespace, 'one', [byKind(held)], on('member1')));
  await expectSoon(() => holdersOf(held), ['member1']);

  await remove(fleet, held);

  await expectSoon(
    async () => (await statusJson('-n', namespace)).workloads[0].message,
    expect.stringContaining('example.test/hold'),
  );
  await expectStill(() => holdersOf(held), ['member1']);
  await patch(fleet, held, { metadata: { finalizers: null } });
  await expectSoon(() => holdersOf(held), []);
});
