import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Cluster, ResourceBinding } from '../../src/api/index.ts';
import { ConfigMap } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import * as sandbox from '../support/fleet.ts';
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
  member1,
  members,
  newNamespace,
  patch,
  pidOf,
  remove,
  whileStopped,
  worksOf,
} from '../support/fleet.ts';
import { byKind, configMap, deployment, policy, work } from '../support/objects.ts';

const ALL = ['member1', 'member2', 'member3'];
const countOn = async (member, namespace) =>
  (await member.list(ConfigMap, { namespace, labels: { matchLabels: { 'karmada.io/managed': 'true' } } }))
    .items.length;
const readiness = async (name) => (await conditionOf({ ...Cluster, metadata: { name } }, 'Ready')).status;

async function hubMetrics() {
  const read = (name) => readFile(join(sandbox.home, name), 'utf8');
  const { ports } = JSON.parse(await read('sandbox.json'));
  const headers = { authorization: `Bearer ${await read('metrics-token')}` };
  return (await fetch(`http://127.0.0.1:${ports.hub}/metrics`, { headers })).text();
}

test('after kill -9 in the middle of a burst, a restart completes it', async () => {
  const namespace = await newNamespace();
  const templates = Array.from({ length: 60 }, (_, index) => configMap(namespace, `item-${index}`));
  const hub = await pidOf('hub');
  await apply(...templates.slice(0, 30));

  await apply(policy(namespace, 'all', [byKind(ConfigMap)]));

  await eventually(
    () => countOn(member1, namespace),
    (count) => count > 0,
    { intervalMs: 1 },
  );
  process.kill(hub, 'SIGKILL');
  await expectSoon(() => pidOf('hub'), undefined);
  // However far the hub had got, the second half is left for its successor.
  await apply(...templates.slice(30));
  await succeeds(fleetkeel(['sandbox', 'start', 'hub']));

  const settled = async () => {
    const { items } = await fleet.list(ResourceBinding, { namespace });
    return items.filter(({ status }) =>
      status?.conditions.some(({ type, status: holds }) => type === 'FullyApplied' && holds === 'True'),
    ).length;
  };
  await eventually(settled, (count) => count === templates.length, { timeoutMs: 120_000, intervalMs: 500 });
  expect(await Promise.all(members.map((member) => countOn(member, namespace)))).toEqual([60, 60, 60]);

  await fleet.request({ method: 'DELETE', path: `/api/v1/namespaces/${namespace}/configmaps` });
  await eventually(
    () => countOn(member1, namespace),
    (count) => count === 0,
    { timeoutMs: 120_000, intervalMs: 500 },
  );
});

test('what is deleted or edited while the hub is down is caught up with, and a template that is put back keeps its copies', async () => {
  const namespace = await newNamespace();
  const [gone, edited, putBack] = ['gone', 'edited', 'put-back'].map((name) => configMap(namespace, name));
  await apply(gone, edited, putBack, policy(namespace, 'all', [byKind(ConfigMap)]));
  await expectSoon(() => Promise.all([gone, edited, putBack].map(holdersOf)), [ALL, ALL, ALL]);
  const copies = await copiesOf(putBack);

  await whileStopped('hub', async () => {
    await Promise.all([
      remove(fleet, gone),
      remove(fleet, putBack),
      patch(fleet, edited, { data: { key: 'new' } }),
    ]);
    await apply(putBack);
  });

  await expectSoon(() => holdersOf(gone), []);
  await expectSoon(async () => (await copiesOf(edited)).map(({ data }) => data.key), ['new', 'new', 'new']);
  const { uid } = (await find(fleet, putBack)).metadata;
  await expectSoon(async () => (await find(fleet, bindingOf(putBack)))?.spec.resource.uid, uid);
  expect(await copiesOf(putBack)).toEqual(copies);
});

test('a manifest that is dropped from a Work is released, and drift repaired, also when both happen while the hub is down', async () => {
  const namespace = await newNamespace();
  const [kept, dropped] = ['kept', 'dropped'].map((name) => configMap(namespace, name));
  const web = deployment(namespace, 'web', 1);
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: 'secret' },
    stringData: { key: 'ours' },
  };
  const written = work('member1', namespace, [kept, dropped, web, secret]);
  await apply(written);
  await expectSoon(async () => (await conditionOf(written, 'Applied'))?.status, 'True');

  await whileStopped('hub', async () => {
    await patch(fleet, written, { spec: { workload: { manifests: [kept, web, secret] } } });
    await patch(member1, kept, { data: null });
    await patch(member1, secret, { stringData: { key: 'theirs' } });
    await patch(member1, web, [
      { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'other:1' },
    ]);
  });

  await expectSoon(async () => (await find(member1, dropped)).metadata.labels, undefined);
  expect((await find(member1, kept)).data).toEqual(kept.data);
  expect((await find(member1, secret)).data.key).toBe(btoa('ours'));
  expect((await find(member1, web)).spec.template.spec.containers[0].image).toBe('web:1');
  await remove(fleet, written);
  await expectSoon(() => find(fleet, written), undefined);
  expect((await find(member1, dropped)).data).toEqual(dropped.data);
});

test('a member that hangs delays no other, loses nothing, and catches up when it answers again', async () => {
  const namespace = await newNamespace();
  const [stays, goes, putBack] = ['stays', 'goes', 'put-back'].map((name) => configMap(namespace, name));
  const burst = Array.from({ length: 30 }, (_, index) => configMap(namespace, `item-${index}`));
  await apply(stays, goes, putBack, policy(namespace, 'all', [byKind(ConfigMap)]));
  await expectSoon(() => Promise.all([stays, goes, putBack].map(holdersOf)), [ALL, ALL, ALL]);
  const copy = await find(sandbox.member2, putBack);

  const pid = await pidOf('member2');
  process.kill(pid, 'SIGSTOP');
  try {
    await apply(...burst);
    await expectSoon(
      () => Promise.all([member1, sandbox.member3].map((member) => countOn(member, namespace))),
      [33, 33],
    );
    // Two probes must time out, which takes up to 22 s by design.
    await eventually(
      () => readiness('member2'),
      (ready) => ready === 'False',
      { timeoutMs: 60_000 },
    );
    await Promise.all([remove(fleet, goes), remove(fleet, putBack)]);
    await expectSoon(
      async () => (await worksOf(putBack)).map(({ metadata }) => metadata.namespace),
      ['karmada-es-member2'],
    );
    await apply(putBack);
    await expectSoon(
      async () =>
        (await worksOf(putBack)).map(({ metadata }) => metadata.annotations['fleetkeel.io/removal']),
      [undefined, undefined, undefined],
    );

    const { members: summaries, workloads } = await sandbox.statusJson('-n', namespace);
    expect(summaries.map(({ ready }) => ready)).toEqual([true, false, true]);
    expect(workloads.find(({ name }) => name === 'stays').copies.map(({ state }) => state)).toEqual([
      'Ready',
      'Unreachable',
      'Ready',
    ]);
  } finally {
    process.kill(pid, 'SIGCONT');
  }

  await expectSoon(() => holdersOf(goes), []);
  await eventually(
    () => countOn(sandbox.member2, namespace),
    (count) => count === 32,
    { timeoutMs: 60_000 },
  );
  expect(await find(sandbox.member2, putBack)).toEqual(copy);
  await expectSoon(
    () => sandbox.eventsOf({ ...Cluster, metadata: { name: 'member2' } }),
    expect.arrayContaining([
      expect.stringMatching(/^Warning ClusterNotReachable/),
      expect.stringMatching(/^Normal ClusterReady/),
    ]),
  );
  await sandbox.untilFleetIsWhole();
});

test('the hub outlives an outage of the fleet API, and removes nothing because of it', async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  await apply(settings, policy(namespace, 'all', [byKind(ConfigMap)]));
  await expectSoon(() => holdersOf(settings), ALL);
  const [hub, copies] = [await pidOf('hub'), await copiesOf(settings)];

  await whileStopped('fleet', async () => {
    const status = await fleetkeel(['status']);
    expect(status.status).toBe(1);
    expect(status.stderr).toMatch(
      /^Using the sandbox.*\nerror: Cannot reach fleet at https:.*"fleetkeel up" resumes it\n$/,
    );
    await eventually(async () => /^fleetkeel_leader 0$/m.test(await hubMetrics()), Boolean, {
      intervalMs: 200,
    });
    expect(await copiesOf(settings)).toEqual(copies);
  });

  await expectStill(() => copiesOf(settings), copies);
  await patch(fleet, settings, { data: { key: 'after' } });
  await expectSoon(
    async () => (await copiesOf(settings)).map(({ data }) => data.key),
    ['after', 'after', 'after'],
  );
  expect(await pidOf('hub')).toBe(hub);
});

test('a template that came after its Lazy policy is sent, although a restart finds the policy written later', async () => {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings');
  const lazy = policy(namespace, 'lazy', [byKind(ConfigMap)], { activationPreference: 'Lazy' });
  await apply(lazy);
  await eventually(async () => (await find(fleet, lazy)).status?.editedAt);

  await whileStopped('hub', async () => {
    await apply(settings);
    await fleet.patch(lazy, lazy.metadata, { status: { matchedTemplates: 1 } }, { subresource: 'status' });
  });

  await expectSoon(() => holdersOf(settings), ALL);
});
