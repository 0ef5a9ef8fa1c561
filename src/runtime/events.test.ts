import { expect, test } from 'vitest';
import { admin, newNamespace } from '../../test/support/runtime-cluster.ts';
import { startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { Event } from '../kube/index.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Connection } from './connection.ts';

async function setUp() {
  const { namespace, createWidget } = await newNamespace();
  const relay = await startRelay();
  const clock = new ManualClock();
  const { scope, logs } = openScope({ clock });
  const stored = async () => (await admin.list(Event, { namespace })).items;
  /** Waits for our side of a write too, whose deadline would pass if the clock moved on without it. */
  const written = (count) =>
    eventually(async () => (await scope.services.metrics.reconciles.get()).values[0]?.value === count);
  const { events } = new Connection(scope, relay.config);
  return { widget: await createWidget('a'), events, relay, clock, scope, logs, stored, written };
}

test('an event names its object and its source, and a graceful stop waits for it', async () => {
  const { widget, events, scope, stored } = await setUp();
  events.normal(widget, 'Recovered', 'x'.repeat(5000));
  await scope.stop(30_000);
  expect(await stored()).toMatchObject([
    {
      involvedObject: { kind: 'Widget', name: 'a', uid: widget.metadata.uid },
      source: { component: 'runtime-test' },
      type: 'Normal',
      reason: 'Recovered',
      message: 'x'.repeat(1024),
      count: 1,
    },
  ]);
});

test('repeats fold into one event, whose count is raised at most once a minute', async () => {
  const { widget, events, relay, clock, stored, written } = await setUp();
  events.warning(widget, 'Failed', 'no luck');
  await written(1);
  for (let repeat = 0; repeat < 5; repeat++) {
    await clock.advance(12_000);
    events.warning(widget, 'Failed', 'no luck');
  }
  await written(2);
  expect(await stored()).toMatchObject([{ count: 6 }]);
  expect(relay.writes()).toHaveLength(2);
});

test('another message is another event', async () => {
  const { widget, events, scope, stored } = await setUp();
  for (const message of ['one', 'two']) events.warning(widget, 'Failed', message);
  await scope.stop(30_000);
  expect(await stored()).toHaveLength(2);
});

test('a repeat of an event that has expired makes it again', async () => {
  const { widget, events, clock, stored, written } = await setUp();
  events.warning(widget, 'Failed', 'no luck');
  await written(1);
  await admin.delete(Event, (await stored())[0].metadata);
  await clock.advance(60_000);
  events.warning(widget, 'Failed', 'no luck');
  await written(2);
  expect(await stored()).toMatchObject([{ count: 2 }]);
});

test('an event that is refused is logged and not retried, and its next repeat gets through', async () => {
  const { widget, events, relay, clock, logs, stored, written } = await setUp();
  const mend = relay.answer(/^POST/, 403, {});
  events.warning(widget, 'Failed', 'no luck');
  await written(1);
  await clock.advance(10_000);
  expect([logs.length, relay.writes().length]).toEqual([1, 1]);
  mend();
  events.warning(widget, 'Failed', 'no luck');
  await written(2);
  expect(await stored()).toMatchObject([{ count: 2 }]);
});

test('an object with no namespace, and a name that no event could have, gets its event in default', async () => {
  const { events, scope } = await setUp();
  const name = 'system:Runtime-Events:';
  events.warning({ apiVersion: 'v1', kind: 'Thing', metadata: { name } }, 'Failed', 'no luck');
  await scope.stop(30_000);
  const { items } = await admin.list(Event, { namespace: 'default', fields: `involvedObject.name=${name}` });
  expect(items).toHaveLength(1);
});
