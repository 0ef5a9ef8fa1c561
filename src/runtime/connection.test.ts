import { expect, test } from 'vitest';
import { admin, config, newNamespace, Widget } from '../../test/support/runtime-cluster.ts';
import { startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { ConfigMap, kindOf, UnknownKindError } from '../kube/index.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Connection } from './connection.ts';
import { startController } from './controller.ts';

/** Moves the clock a second for each look, since retries wait on it while their requests take real time. */
function afterSomeTime(clock, read) {
  return eventually(() => clock.advance(1000).then(read), undefined, { intervalMs: 5 });
}

test('callers with the same selection share one cache and one watch, until the kind is forgotten', async () => {
  const { namespace } = await newNamespace();
  const relay = await startRelay();
  const cluster = new Connection(openScope().scope, relay.config);
  const informer = cluster.informer(ConfigMap, { namespace });
  expect(cluster.informer(ConfigMap, { namespace })).toBe(informer);
  expect(cluster.informer(ConfigMap, { namespace, metadataOnly: true })).not.toBe(informer);
  await eventually(() => relay.openWatches() === 2);
  await cluster.forget(ConfigMap);
  await eventually(() => relay.openWatches() === 0);
  expect(cluster.informer(ConfigMap, { namespace })).not.toBe(informer);
});

test('ready() says why the first list failed', async () => {
  const cluster = new Connection(openScope().scope, config);
  await expect(cluster.informer(kindOf('v1', 'Nonsense')).ready()).rejects.toThrow(UnknownKindError);
});

test('a dead cluster that is not critical harms neither health nor the work on the others', async () => {
  const { namespace, createWidget, at, configMap } = await newNamespace();
  const [live, dead] = [await startRelay('live'), await startRelay('dead')];
  dead.down();
  const clock = new ManualClock();
  const { scope, problems, failures } = openScope({ clock });
  const members = [live, dead].map(
    (relay) => new Connection(scope.child(), relay.config, { critical: false }),
  );
  const unreachable = members[1].informer(ConfigMap, { namespace });
  await afterSomeTime(clock, () => unreachable.failure);
  await expect(unreachable.ready()).rejects.toThrow('Cannot reach dead');
  await clock.advance(61_000);

  const hub = new Connection(scope, config);
  for (const { client } of members) {
    startController(scope, {
      name: client.name,
      cluster: hub,
      for: hub.informer(Widget, { namespace }),
      reconcile: () => client.apply(configMap(client.name)),
    });
  }
  await createWidget('a');
  await eventually(() => admin.find(ConfigMap, at('live')));
  expect([problems('live'), problems('ready'), failures]).toEqual([[], [], []]);
});

test('a shared cache is critical if any of its users says so', async () => {
  const relay = await startRelay();
  relay.down();
  const { scope, problems } = openScope();
  const cluster = new Connection(scope, relay.config);
  cluster.informer(ConfigMap, { critical: false });
  expect(problems('ready')).toEqual([]);
  cluster.informer(ConfigMap);
  cluster.informer(ConfigMap);
  expect(problems('ready')).toEqual(['The watch of ConfigMap on relayed has not synced']);
});

async function watching() {
  const { namespace } = await newNamespace();
  const relay = await startRelay();
  const clock = new ManualClock();
  const { scope, problems, logs } = openScope({ clock });
  const informer = new Connection(scope, relay.config).informer(ConfigMap, { namespace });
  await eventually(relay.openWatches);
  return { relay, clock, problems, informer, logs };
}

test('health fails once a watch has been broken for a minute, and recovers with it', async () => {
  const { relay, clock, problems, informer } = await watching();
  relay.down();
  await afterSomeTime(clock, () => informer.failure);
  await clock.advance(informer.failure.since + 59_999 - clock.now());
  expect(problems('live')).toEqual([]);
  await clock.advance(1);
  expect(problems('live')).toEqual([
    expect.stringMatching(/^The watch of ConfigMap on relayed has stalled: /),
  ]);
  relay.up();
  await afterSomeTime(clock, () => problems('live').length === 0);
});

test('a watch that opens and fails straight away, over and over, stalls too and warns once', async () => {
  const { relay, clock, problems, logs } = await watching();
  const mend = relay.answer(/^WATCH/, 200, {
    type: 'ERROR',
    object: { code: 500, message: 'storage is sick' },
  });
  relay.expireWatches();
  await afterSomeTime(clock, () => problems('live')[0]?.includes('storage is sick'));
  expect(logs).toHaveLength(1);
  mend();
  await afterSomeTime(clock, () => relay.openWatches() && problems('live').length === 0);
});
