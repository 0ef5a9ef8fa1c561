import { expect, test } from 'vitest';
import { Namespace, typeMeta } from '../src/kube/index.ts';
import { eventually } from '../src/testing/index.ts';
import {
  apply,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  member1,
  newNamespace,
  patch,
  remove,
  statusJson,
  unique,
  worksOf,
} from './support/fleet.ts';
import { byKind, byName, configMap, deployment, on, policy, weighted } from './support/objects.ts';

const preserving = { preserveResourcesOnDeletion: true };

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
