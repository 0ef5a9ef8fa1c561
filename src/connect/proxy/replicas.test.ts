import { expect, it } from 'vitest';
import { inNewNamespace } from '../../../test/support/kube-cluster.ts';
import { openScope } from '../../../test/support/runtime-scopes.ts';
import { Connection } from '../../runtime/connection.ts';
import { eventually, ManualClock } from '../../testing/index.ts';
import { announce, Replicas, SILENCE_LIMIT_MS } from './replicas.ts';

async function watchReplicas() {
  const { client, config, namespace } = await inNewNamespace();
  const [clock, changes, silent] = [new ManualClock(), [], []];
  const { scope } = openScope({ clock });
  const replicas = new Replicas(scope, new Connection(scope, config), namespace, {
    onChange: (members) => changes.push(...members),
    onSilence: ({ metadata }) => silent.push(metadata.name),
  });
  /** One whose clock is a year off and stands still, so that it writes once. */
  async function start(name, members) {
    const own = new ManualClock(Date.now() - 365 * 86_400_000);
    const opened = openScope({ clock: own });
    announce(opened.scope, client, { namespace, name }, () => members);
    await eventually(() => replicas.ids().includes(name));
    return opened.scope;
  }
  return { clock, changes, silent, replicas, start };
}

it('a member is reached while any replica reaches it, and one that stops says so at once', async () => {
  const { replicas, changes, start } = await watchReplicas();
  const first = await start('a', ['edge', 'other']);
  await start('b', ['edge']);
  await first.stop(5000);
  await eventually(() => replicas.ids().length === 1);
  expect([replicas.reach('edge'), replicas.reach('other')]).toEqual([true, false]);
  expect(changes).toEqual(['edge', 'other', 'other']);
});

it("a replica that falls silent counts for nothing after 20 s by the reader's clock", async () => {
  const { replicas, clock, silent, start } = await watchReplicas();
  await start('a', ['edge']);
  await clock.advance(SILENCE_LIMIT_MS - 1);
  expect(replicas.reach('edge')).toBe(true);
  await clock.advance(1);
  expect([replicas.reach('edge'), replicas.ids(), silent]).toEqual([false, [], ['a']]);
});
