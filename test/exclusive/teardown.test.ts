import { expect, test } from 'vitest';
import { ConfigMap } from '../../src/kube/index.ts';
import { consistently } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import {
  apply,
  asInput,
  bindingOf,
  conditionOf,
  expectSoon,
  find,
  fleet,
  fleetkeel,
  holdersOf,
  member1,
  newNamespace,
  patch,
  remove,
  worksOf,
} from '../support/fleet.ts';
import { byKind, byName, configMap, deployment, on, overridePolicy, policy } from '../support/objects.ts';

// The hub gives a teardown two seconds to go from one deletion to the next, so nothing else may load the fleet API.

/** A template that a preserving policy puts on member1, and a broader policy that would take it to member2. */
async function contested() {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  const own = policy(namespace, 'own', [byName(settings)], {
    ...on('member1'),
    preserveResourcesOnDeletion: true,
  });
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

test('overrides that are deleted together with the propagation policy never let the bare template out', async () => {
  const namespace = await newNamespace();
  const web = deployment(namespace, 'web', 50);
  const parked = overridePolicy(namespace, 'parked', [byName(web)], {
    overriders: { plaintext: [{ operator: 'replace', path: '/spec/replicas', value: 0 }] },
  });
  const one = policy(namespace, 'one', [byName(web)], { ...on('member1'), dependentOverrides: ['parked'] });
  await apply(one, web);
  await expectSoon(
    async () => (await conditionOf(bindingOf(web), 'Scheduled'))?.reason,
    'WaitingForOverrides',
  );
  await expectSoon(async () => (await conditionOf(one, 'Valid'))?.reason, 'OverrideMissing');
  expect(await worksOf(web)).toEqual([]);
  await apply(parked);
  await expectSoon(async () => (await find(member1, web))?.spec.replicas, 0);
  await patch(fleet, one, { spec: { dependentOverrides: null } });

  // A finalizer makes the deletion slow, which must not make it take effect any sooner.
  await patch(fleet, parked, { metadata: { finalizers: ['example.test/hold'] } });
  await remove(fleet, parked);
  await remove(fleet, one);

  await consistently(
    () => find(member1, web),
    (copy) => copy.metadata.generation === 1,
    { timeoutMs: 3000 },
  );
});
