import { expect, test } from 'vitest';
import { admin, newNamespace } from '../../test/support/runtime-cluster.ts';
import { startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { widgetDefinition } from '../../test/support/objects.ts';
import { ConfigMap } from '../kube/index.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Connection } from './connection.ts';

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).toSorted();

async function setUp(existing = [], options = {}) {
  const space = await newNamespace();
  for (const name of existing) await admin.create(space.configMap(name));
  const relay = await startRelay();
  const opened = openScope();
  const cluster = new Connection(opened.scope, relay.config);
  const informer = cluster.informer(ConfigMap, { namespace: space.namespace, ...options });
  const changes = [];
  informer.subscribe(opened.scope, ({ object, previous, current, initial }) => {
    const verb = initial ? 'found' : !previous ? 'added' : current ? 'changed' : 'removed';
    changes.push(`${verb} ${object.metadata.name}`);
  });
  await eventually(relay.openWatches);
  /** Events come in order, so once a new object is in the cache, all that came before it is too. */
  async function caughtUp() {
    await admin.create(space.configMap('marker'));
    await eventually(() => informer.get(space.at('marker')));
  }
  return { ...space, ...opened, relay, client: cluster.client, informer, changes, caughtUp };
}

test('it reports what was there, then each change, and keeps no managedFields', async () => {
  const { informer, changes, configMap, at } = await setUp(['a']);
  await admin.create(configMap('b'));
  await admin.patch(ConfigMap, at('b'), { data: { x: '1' } });
  await admin.delete(ConfigMap, at('a'));
  await eventually(() => changes.length >= 4);
  expect(changes).toEqual(['found a', 'added b', 'changed b', 'removed a']);
  expect(informer.list()).toMatchObject([{ kind: 'ConfigMap', data: { x: '1' } }]);
  expect(informer.get(at('b')).metadata).not.toHaveProperty('managedFields');
});

test('a late subscriber hears of what is cached in its namespace, and of nothing once its scope stops', async () => {
  const { informer, scope, namespace, caughtUp } = await setUp(['a']);
  const heard = [];
  const child = scope.child();
  informer.subscribe(child, ({ object, initial }) => heard.push([object.metadata.name, initial]), namespace);
  informer.subscribe(scope, () => heard.push('elsewhere'), 'another-namespace');
  await child.stop();
  await caughtUp();
  expect(heard).toEqual([['a', true]]);
});

test('an index covers what was cached before it, and follows edits and deletions', async () => {
  const { informer, client, configMap, at } = await setUp();
  await client.create(configMap('a', { red: '', blue: '' }));
  const byKey = informer.index(({ data }) => Object.keys(data ?? {}));
  await client.create(configMap('b', { red: '' }));
  expect(namesOf(byKey('red'))).toEqual(['a', 'b']);
  await client.patch(ConfigMap, at('a'), { data: { red: null } });
  expect([namesOf(byKey('red')), namesOf(byKey('blue'))]).toEqual([['b'], ['a']]);
  await client.delete(ConfigMap, at('b'));
  await eventually(() => byKey('red').length === 0);
});

test('our own writes are in the cache at once, and the watch neither repeats nor undoes them', async () => {
  const { informer, client, relay, changes, configMap, at, caughtUp } = await setUp();
  const resume = relay.pauseWatches();
  await client.create(configMap('a', { x: '1' }));
  await client.apply(configMap('a', { x: '2' }), { force: true });
  await client.apply(configMap('a', { x: '3' }), { force: true, dryRun: true });
  expect(informer.get(at('a')).data).toEqual({ x: '2' });
  resume();
  await caughtUp();
  expect(changes).toEqual(['added a', 'changed a', 'added marker']);
});

test('changing what a write returned does not change the cache', async () => {
  const { informer, client, relay, configMap, at } = await setUp();
  relay.pauseWatches();
  const written = await client.create(configMap('a', { x: 'stored' }));
  written.data.x = 'scribbled';
  expect(informer.get(at('a')).data).toEqual({ x: 'stored' });
});

test('a write outside the selection stays out of the cache', async () => {
  const { informer, client, configMap } = await setUp([], { labels: { matchLabels: { app: 'shop' } } });
  const elsewhere = await newNamespace();
  await client.create(configMap('unlabelled'));
  await client.create(elsewhere.configMap('foreign', {}, { labels: { app: 'shop' } }));
  await client.create(configMap('selected', {}, { labels: { app: 'shop' } }));
  expect(namesOf(informer.list())).toEqual(['selected']);
});

test('a late answer to a write does not bring back an object that has been deleted since', async () => {
  const { informer, client, relay, changes, configMap, at } = await setUp();
  const answer = relay.hold(/^POST/, 'answer');
  const writing = client.create(configMap('a'));
  await eventually(() => answer.count);
  await admin.delete(ConfigMap, at('a'));
  await eventually(() => changes.includes('removed a'));
  answer.release();
  await writing;
  expect(informer.list()).toEqual([]);
});

test('a late deletion event does not remove the successor that we made', async () => {
  const { informer, client, relay, configMap, at, changes, caughtUp } = await setUp(['a']);
  const resume = relay.pauseWatches();
  await admin.delete(ConfigMap, at('a'));
  const successor = await client.create(configMap('a'));
  resume();
  await caughtUp();
  expect(changes).not.toContain('removed a');
  expect(informer.get(at('a')).metadata.uid).toBe(successor.metadata.uid);
});

test('a relist swaps the cache before anyone hears of it, and reports only what differs', async () => {
  const { informer, scope, relay, changes, configMap, at } = await setUp(['edited', 'gone', 'same']);
  const views = new Set();
  informer.subscribe(scope, ({ initial }) => initial || views.add(namesOf(informer.list()).join()));
  relay.pauseWatches();
  await admin.delete(ConfigMap, at('gone'));
  await admin.create(configMap('new'));
  await admin.patch(ConfigMap, at('edited'), { data: { x: '1' } });
  relay.expireWatches();
  await eventually(() => views.size);
  expect([...views]).toEqual(['edited,new,same']);
  expect(changes.slice(3)).toEqual(['changed edited', 'added new', 'removed gone']);
});

test('a relist keeps what we wrote after its snapshot was taken', async () => {
  const { client, relay, changes, configMap, at, caughtUp } = await setUp(['a']);
  const list = relay.hold(/^GET .*configmaps$/, 'answer');
  relay.expireWatches();
  await eventually(() => list.count);
  await client.create(configMap('b'));
  await client.patch(ConfigMap, at('a'), { data: { x: '1' } });
  list.release();
  await caughtUp();
  expect(changes).toEqual(['found a', 'added b', 'changed a', 'added marker']);
});

test('through an outage it keeps its objects and warns once, and afterwards it catches up', async () => {
  const { informer, relay, logs, configMap, at, scope } = await setUp(['a']);
  const failures = async () => (await scope.services.metrics.watchFailures.get()).values[0]?.value;
  relay.down();
  await eventually(async () => (await failures()) >= 2);
  await admin.delete(ConfigMap, at('a'));
  await admin.create(configMap('b'));
  expect(namesOf(informer.list())).toEqual(['a']);
  expect(logs).toMatchObject([{ cluster: 'relayed', kind: 'ConfigMap' }]);
  relay.up();
  await eventually(() => namesOf(informer.list()).join() === 'b');
  expect(informer.failure).toBeUndefined();
});

test('a listener that throws is logged, and harms neither the watch, other listeners nor the write', async () => {
  const { informer, scope, client, logs, failures, changes, configMap, caughtUp } = await setUp();
  informer.subscribe(scope, () => {
    throw new Error('clumsy');
  });
  await client.create(configMap('a'));
  await caughtUp();
  expect(changes).toEqual(['added a', 'added marker']);
  expect(failures).toEqual([]);
  expect(logs[0].msg).toMatch(/^Cannot handle a change of ConfigMap runtime-\w+\/a$/);
});

test('a transform shapes listed, watched and written objects alike', async () => {
  const transform = (object) => ({ ...object, data: { small: '' } });
  const { informer, client, configMap, caughtUp } = await setUp(['listed'], { transform });
  await client.create(configMap('written', { large: '' }));
  await caughtUp();
  expect(informer.list().map(({ data }) => data)).toEqual([{ small: '' }, { small: '' }, { small: '' }]);
});

test('a kind that comes to be served no longer counts as failed by the time its objects are reported', async () => {
  const { namespace } = await newNamespace();
  const widget = { apiVersion: `${namespace}.test/v1`, kind: 'Widget', metadata: { namespace, name: 'one' } };
  const clock = new ManualClock();
  const { scope } = openScope({ clock });
  const informer = new Connection(scope, (await startRelay()).config).informer(widget);
  const failuresSeen = [];
  informer.subscribe(scope, () => failuresSeen.push(informer.failure));
  await eventually(() => informer.failure);

  await admin.create(widgetDefinition(`${namespace}.test`));
  await eventually(() => admin.create(widget));
  await eventually(() => clock.advance(100).then(() => informer.get(widget.metadata)));

  expect(failuresSeen).toEqual([undefined]);
});

test('what we write while the first list is on its way is not undone by that list', async () => {
  const { namespace, configMap, at } = await newNamespace();
  await admin.create(configMap('a', { x: 'old' }));
  const relay = await startRelay();
  const list = relay.hold(/^GET .*configmaps$/, 'answer');
  relay.hold(/^WATCH/);
  const cluster = new Connection(openScope().scope, relay.config);
  const informer = cluster.informer(ConfigMap, { namespace });
  await eventually(() => list.count);

  await cluster.client.patch(ConfigMap, at('a'), { data: { x: 'new' } });
  list.release();

  await informer.synced;
  expect(informer.get(at('a')).data).toEqual({ x: 'new' });
});
