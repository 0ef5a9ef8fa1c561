import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { admin, config, newNamespace, Widget } from '../../test/support/runtime-cluster.ts';
import { gate, startRelay } from '../../test/support/runtime-relay.ts';
import { startManager } from '../../test/support/runtime-scopes.ts';
import { ConfigMap, Event, Lease } from '../kube/index.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { freePort } from '../testing/ports.ts';
import { installKinds, ownedBy, startController } from './index.ts';

function widgetController(namespace, reconcile, options = {}) {
  return (scope, cluster) => {
    const widgets = cluster.informer(Widget, { namespace });
    const withCluster = (widget, context) => reconcile(widget, { ...context, cluster });
    startController(scope, { name: 'widget', cluster, for: widgets, reconcile: withCluster, ...options });
  };
}

// A manual clock that is never moved keeps renewals, the grace period and the limit on resigning out of a test.

describe('failing to start', () => {
  const unreachable = async () => ({ name: 'nowhere', server: `https://127.0.0.1:${await freePort()}` });

  test.each([
    ['a request', {}, (_scope, { client }) => installKinds(client, [Widget])],
    ['a cache', {}, (_scope, cluster) => cluster.informer(ConfigMap).ready()],
    ['the election', { leaderElection: { name: 'leader', namespace: 'default' } }, () => {}],
  ])('an unreachable API, met by %s, ends the manager with one line', async (_what, options, start) => {
    const { ended } = startManager({ config: await unreachable(), ...options }, start);
    await expect(ended).rejects.toThrow(
      /^Cannot reach nowhere at https:\/\/127\.0\.0\.1:\d+: .*ECONNREFUSED.*$/,
    );
  });

  test('an API that accepts and never answers ends it when the time is up', async () => {
    const relay = await startRelay();
    const held = relay.hold(/./);
    const clock = new ManualClock();
    const leaderElection = { name: 'leader', namespace: 'default' };
    const { ended } = startManager({ config: relay.config, clock, leaderElection }, () => {});
    await eventually(() => held.count);
    await clock.advance(10_000);
    await expect(ended).rejects.toThrow('Cannot claim Lease default/leader on relayed: no answer in time');
  });

  test('a Lease in a namespace that does not exist says so', async () => {
    const { ended } = startManager(
      { config, leaderElection: { name: 'leader', namespace: 'absent' } },
      () => {},
    );
    await expect(ended).rejects.toThrow('namespaces "absent" not found');
  });

  test('a busy port says what to do', async () => {
    const squatter = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => squatter.close());
    await once(squatter, 'listening');
    const { port } = squatter.address();
    await expect(startManager({ config, listen: { port } }, () => {}).ended).rejects.toThrow(
      `Cannot listen on 127.0.0.1:${port}: the port is in use; free it or choose another`,
    );
  });

  test('a task that throws stops the others, gives up the Lease, and is what the manager throws', async () => {
    const leaderElection = (await newNamespace()).at('leader');
    let other;
    const { ended } = startManager({ config, leaderElection, clock: new ManualClock() }, (scope) => {
      other = scope.child();
      scope.child().spawn(() => Promise.reject(new Error('fatal')));
    });
    await expect(ended).rejects.toThrow('fatal');
    expect(other.signal.aborted).toBe(true);
    expect((await admin.get(Lease, leaderElection)).spec.holderIdentity).toBe('');
  });
});

describe('stopping', () => {
  test('a graceful shutdown lets a reconcile finish its writes, status and events before the Lease goes', async () => {
    const { namespace, at, createWidget, statusOf, configMap } = await newNamespace();
    await createWidget('a');
    const relay = await startRelay();
    const started = gate();
    const start = widgetController(namespace, async (widget, { signal, status, cluster }) => {
      started.open();
      await once(signal, 'abort');
      await cluster.client.create(configMap('last'));
      cluster.events.normal(widget, 'Finished', 'Just in time');
      status.assign({ note: 'finished' });
    });
    const manager = startManager(
      { config: relay.config, leaderElection: at('leader'), clock: new ManualClock() },
      start,
    );
    await started.opened;
    await manager.stop();
    expect(await statusOf('a')).toEqual({ note: 'finished' });
    expect((await admin.list(Event, { namespace })).items).toHaveLength(1);
    expect(relay.writes().at(-1)).toMatch(/^PUT .*leases/);
    expect((await admin.get(Lease, at('leader'))).spec.holderIdentity).toBe('');
    await eventually(() => relay.openWatches() === 0);
  });

  test('a request that outlasts the grace period is cut off', async () => {
    const { namespace, createWidget, configMap } = await newNamespace();
    await createWidget('a');
    const relay = await startRelay();
    const held = relay.hold(/^POST/);
    let outcome;
    const start = widgetController(namespace, async (_widget, { cluster }) => {
      outcome = await cluster.client.create(configMap('slow')).catch(({ code }) => code);
    });
    const manager = startManager({ config: relay.config, graceMs: 10 }, start);
    await eventually(() => held.count);
    await manager.stop();
    expect(outcome).toBe('ECANCELED');
  });

  test('a restart at rest writes nothing but its Lease', async () => {
    const { namespace, at, createWidget, statusOf, configMap } = await newNamespace();
    const names = ['a', 'b', 'c'];
    for (const name of names) await createWidget(name);
    async function run() {
      const relay = await startRelay();
      const done = new Set();
      const manager = startManager(
        { config: relay.config, leaderElection: at('leader'), clock: new ManualClock() },
        (scope, cluster) => {
          const owned = cluster.informer(ConfigMap, { namespace });
          async function reconcile(widget, { status }) {
            const { name } = widget.metadata;
            if (!owned.get(at(name))) {
              await cluster.client.create(configMap(name, {}, { ownerReferences: ownedBy(widget) }));
            }
            status.set({ type: 'Ready', status: 'True', reason: 'Made', message: '' });
            done.add(name);
          }
          const widgets = cluster.informer(Widget, { namespace });
          const finalizer = 'example.com/widget';
          startController(scope, { name: 'widget', cluster, for: widgets, finalizer, reconcile }).owns(owned);
        },
      );
      await eventually(() => done.size === names.length);
      await manager.stop();
      return relay.writes().filter((line) => !line.includes('/leases'));
    }
    // For each: the finalizer, the ConfigMap and the status.
    expect(await run()).toHaveLength(9);
    expect((await statusOf('c')).conditions).toHaveLength(1);
    expect(await run()).toEqual([]);
  });
});

test('a leader that is cut off stops with its client closed, stands again, and starts afresh', async () => {
  const { at } = await newNamespace();
  const relay = await startRelay();
  const clock = new ManualClock();
  const terms = [];
  const options = { config: relay.config, clock, leaderElection: at('leader') };
  const { logs } = startManager(options, (scope, { client }) => void terms.push({ scope, client }));
  await eventually(() => terms.length);
  const mend = relay.answer(/leases/, 500, {});
  await clock.advance(10_000);
  // A renewal that ends only now sets one last timer, which is due already.
  await eventually(() => clock.advance(0).then(() => terms[0].scope.signal.aborted));
  await expect(terms[0].client.list(ConfigMap)).rejects.toThrow('was closed');
  expect(logs.map(({ msg }) => msg)).toContain('Lost the Lease; stopping all controllers');
  mend();
  await eventually(() => clock.advance(200).then(() => terms.length === 2));
  expect(terms[1].scope.signal.aborted).toBe(false);
});

describe('health and metrics', () => {
  async function listening(options, start) {
    const port = await freePort();
    const manager = startManager({ config, ...options, listen: { port, ...options.listen } }, start);
    async function get(path, token) {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers });
      return [response.status, await response.text()];
    }
    await eventually(() => get('/healthz'));
    return { get, manager };
  }

  test('it is alive at once, ready when start has returned and the caches have synced, and gone after', async () => {
    const { namespace } = await newNamespace();
    const relay = await startRelay();
    const [list, starting] = [relay.hold(/configmaps/), gate()];
    const { get, manager } = await listening({ config: relay.config }, async (_scope, cluster) => {
      await starting.opened;
      cluster.informer(ConfigMap, { namespace });
    });
    expect(await get('/healthz')).toEqual([200, 'ok\n']);
    expect(await get('/readyz')).toEqual([503, 'Starting\n']);
    starting.open();
    expect(await get('/readyz')).toEqual([503, 'The watch of ConfigMap on relayed has not synced\n']);
    list.release();
    await eventually(async () => (await get('/readyz?verbose'))[0] === 200);
    expect((await get('/other'))[0]).toBe(404);
    await manager.stop();
    await expect(get('/healthz')).rejects.toThrow('fetch failed');
  });

  test('a standby is ready, runs nothing, and says that it does not lead', async () => {
    const leaderElection = (await newNamespace()).at('leader');
    const started = [];
    startManager({ config, leaderElection }, () => void started.push('leader'));
    await eventually(() => started.length);
    const { get } = await listening({ leaderElection }, () => void started.push('standby'));
    await eventually(async () => (await get('/metrics'))[1].includes('method="GET",code="200"'));
    expect(await get('/readyz')).toEqual([200, 'ok\n']);
    expect((await get('/metrics'))[1]).toContain('fleetkeel_leader 0');
    expect(started).toEqual(['leader']);
  });

  test('with a token, strangers learn whether it is healthy and nothing more', async () => {
    const { get } = await listening({ listen: { token: 'sesame' } }, (scope) =>
      scope.check('live', () => 'why'),
    );
    for (const token of [undefined, 'wrong']) {
      expect(await get('/healthz', token)).toEqual([503, 'not ok\n']);
      expect((await get('/metrics', token))[0]).toBe(401);
    }
    expect(await get('/readyz', 'sesame')).toEqual([503, 'why\n']);
    expect((await get('/metrics', 'sesame'))[0]).toBe(200);
  });

  test('metrics count reconciles, requests and waiting keys', async () => {
    const { namespace, createWidget } = await newNamespace();
    for (const name of ['a', 'b', 'c', 'd']) await createWidget(name);
    async function reconcile({ metadata }, { signal }) {
      if (metadata.name === 'b') await once(signal, 'abort');
    }
    const options = { config: { ...config, name: 'main' } };
    const { get } = await listening(options, widgetController(namespace, reconcile, { concurrency: 1 }));
    const expected = [
      'fleetkeel_reconciles_total{controller="widget",result="success"} 1',
      'fleetkeel_reconcile_duration_seconds_count{controller="widget"} 1',
      'fleetkeel_queue_depth{controller="widget"} 2',
      'fleetkeel_api_requests_total{cluster="main",method="GET",code="200"}',
      'fleetkeel_leader 1',
      'process_resident_memory_bytes',
    ];
    await eventually(
      () => get('/metrics'),
      ([, text]) => expected.forEach((line) => expect(text).toContain(line)),
    );
  });
});
