import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/kube/index.ts';
import { runHub } from '../../src/roles/hub.ts';
import { eventually } from '../../src/testing/index.ts';
import {
  apply,
  bindingOf,
  conditionOf,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  home,
  member1,
  newNamespace,
  patch,
  remove,
  whileStopped,
} from '../support/fleet.ts';
import { byName, configMap, deployment, on, policy, weighted } from '../support/objects.ts';
import { startRelay } from '../support/runtime-relay.ts';

test('edits go ahead of a restart that is still listing, never go back, and move or remove nothing', async () => {
  const namespace = await newNamespace();
  const [settings, moved, web] = [
    configMap(namespace, 'settings'),
    configMap(namespace, 'moved'),
    deployment(namespace, 'web', 2),
  ];
  const placing = (object, spec) => policy(namespace, object.metadata.name, [byName(object)], spec);
  await apply(
    settings,
    moved,
    web,
    placing(settings),
    placing(moved, on('member1')),
    placing(web, weighted({ member1: 1, member2: 1 })),
  );
  for (const object of [settings, moved, web]) {
    await expectSoon(async () => (await conditionOf(bindingOf(object), 'FullyApplied'))?.status, 'True');
  }
  const values = async () => (await copiesOf(settings)).map(({ data }) => data.key);
  const relay = await startRelay('fleet', loadConfig({ path: join(home, 'clusters/fleet/hub.kubeconfig') }));

  await whileStopped('hub', async () => {
    await apply(placing(moved, on('member2')), configMap(namespace, 'settings', { key: 'while down' }));
    // The list is made at once and shown late, so it holds the Works as they were before the edits.
    const list = relay.hold(/^GET .*v1alpha1\/works$/, 'answer');
    const stop = new AbortController();
    const hub = runHub(
      { config: relay.config, log: pino({ level: 'silent' }), leaderIdentity: 'sandbox' },
      stop.signal,
    );
    try {
      await expectSoon(values, ['while down', 'while down', 'while down']);
      await apply(
        configMap(namespace, 'moved', { key: 'edited' }),
        configMap(namespace, 'settings', { key: 'while listing' }),
      );
      await patch(fleet, web, { spec: { replicas: 4 } });
      await expectSoon(values, ['while listing', 'while listing', 'while listing']);
      await expectSoon(
        async () => (await copiesOf(web)).map((copy) => copy?.spec.replicas),
        [2, 2, undefined],
      );
      expect(await holdersOf(moved)).toEqual(['member1']);
      const copy = await find(member1, settings);

      await eventually(() => list.count);
      list.release();

      await expectSoon(() => holdersOf(moved), ['member2']);
      await expectSoon(async () => (await find(fleet, web)).status.readyReplicas, 4);
      await expectStill(() => find(member1, settings), copy);
    } finally {
      list.release();
      stop.abort();
      await hub;
    }
  });
  for (const object of [settings, moved, web]) await remove(fleet, object);
});
