import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { ConfigMap, Secret } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { bin } from '../support/cli.ts';
import { gate } from '../support/runtime-relay.ts';
import { BLOCK_MOVE, guardInfrastructure, ownedBy, PAUSED, POLICY } from '../support/two-hubs.ts';
import { ResourceGroup, steeredClients, twoHubs } from '../support/two-hubs.ts';

const { hubs, newNamespace } = twoHubs();

/** A running cluster with a Machine and a live Azure resource, and one that its user has paused. */
async function newScene() {
  const scene = await newNamespace();
  const { source, target } = scene;
  const [running] = await Promise.all([
    source.cluster('running'),
    source.cluster('resting', { paused: true }),
  ]);
  await Promise.all([
    source.machine('worker', running),
    source.create(ResourceGroup, 'group', {}, { ...ownedBy(running), finalizers: ['azure.com/finalizer'] }),
  ]);
  const before = await source.contents();
  const contents = () => Promise.all([source.contents(), target.contents()]);
  return {
    ...scene,
    steered: (around) => steeredClients([source, target], around),
    expectMoved: async () => expect(await contents()).toEqual([{}, before]),
    expectUnmoved: async () => expect(await contents()).toEqual([before, {}]),
    /** What must hold at every moment. */
    async expectSafe() {
      const sides = await contents();
      const active = (name, isActive) => sides.filter((side) => side[name] && isActive(side[name]));
      const managing = active('Cluster/running', ({ spec }) => !spec.paused);
      expect(managing.length).toBeLessThan(2);
      // A hub that manages the cluster has all of it, running.
      for (const side of managing) expect(side['Machine/worker'].deletionTimestamp).toBeUndefined();
      expect(active('Cluster/resting', ({ spec }) => !spec.paused)).toEqual([]);
      expect(
        active('ResourceGroup/group', ({ annotations }) => annotations?.[POLICY] !== 'skip').length,
      ).toBeLessThan(2);
      for (const side of sides.filter((each) => each['Machine/worker'] && !each['Cluster/running'])) {
        expect(side['Machine/worker'].annotations).toHaveProperty([PAUSED]);
      }
      for (const name of Object.keys(before)) expect(sides.some((side) => name in side)).toBe(true);
    },
  };
}

async function guardBoth() {
  const guards = await Promise.all(
    [hubs.source, hubs.target].map(({ client }) => guardInfrastructure(client)),
  );
  return () => Promise.all(guards.map((guard) => guard()));
}

/** The writes of one run, in which `around` may cause failures. */
async function writesOf(around = (write) => write()) {
  const scene = await newScene();
  const writes = [];
  const clients = scene.steered((write, what) => writes.push(what) && around(write, what));
  await Promise.allSettled([scene.move({}, clients)]);
  return writes;
}

/** Three at a time, each in a namespace of its own. */
async function forEachCount(first, last, check) {
  const counts = Array.from({ length: last - first + 1 }, (_, index) => first + index).values();
  async function work() {
    for (const count of counts) {
      await check(count, await newScene()).catch((cause) => {
        throw new Error(`At write ${count}: ${cause.message}`, { cause });
      });
    }
  }
  await Promise.all([work(), work(), work()]);
}

const fail = (why) => Promise.reject(new Error(why));
const refusingCommit = (write, what) => (what === 'commit' ? fail('Refused') : write());
const LONG = { timeout: 600_000 };

describe('at each of its writes', () => {
  test(
    'a move that is killed never leaves two hubs in charge, and the next run completes it',
    LONG,
    async () => {
      const expectNoHarm = await guardBoth();
      const writes = await writesOf();
      expect(writes.length).toBeGreaterThan(25);
      await forEachCount(1, writes.length - 1, async (last, scene) => {
        const clients = scene.steered((write, _what, count) => (count > last ? fail('Killed') : write()));
        await expect(scene.move({}, clients)).rejects.toThrow('Killed');
        await scene.expectSafe();
        const { resumed } = await scene.move();
        expect(resumed).toBe(last > writes.indexOf('commit'));
        await scene.expectMoved();
      });
      await expectNoHarm();
    },
  );

  test('a rollback that is killed is finished by the next run', LONG, async () => {
    const expectNoHarm = await guardBoth();
    const writes = await writesOf(refusingCommit);
    await forEachCount(writes.indexOf('commit') + 2, writes.length - 1, async (last, scene) => {
      const clients = scene.steered((write, what, count) =>
        count > last ? fail('Killed') : refusingCommit(write, what),
      );
      await expect(scene.move({}, clients)).rejects.toThrow('Killed');
      await scene.expectSafe();
      // It undoes the earlier move, and then begins none.
      await expect(scene.move({ signal: AbortSignal.abort(new Error('Enough')) })).rejects.toThrow('Enough');
      await scene.expectUnmoved();
    });
    await expectNoHarm();
  });

  test(
    'a lost answer undoes the move up to the commit, and the lost answer to the commit does not',
    LONG,
    async () => {
      const expectNoHarm = await guardBoth();
      const commit = (await writesOf()).indexOf('commit') + 1;
      await forEachCount(1, commit, async (lost, scene) => {
        const clients = scene.steered((write, _what, count) =>
          count === lost ? write().then(() => fail('Lost')) : write(),
        );
        const failure = await scene.move({}, clients).then(
          () => 'none',
          ({ message }) => message,
        );
        expect(failure).toMatch(lost === commit ? /^none$/ : /^Lost\n.*Nothing has moved/);
        await (lost === commit ? scene.expectMoved() : scene.expectUnmoved());
      });
      await expectNoHarm();
    },
  );
});

test.each([
  ['patch Cluster on source', 'expectUnmoved'],
  ['create Machine on target', 'expectUnmoved'],
  ['commit', 'expectMoved'],
  ['delete Machine on source', 'expectMoved'],
])('an interruption at "%s" ends with one hub in charge', async (moment, expectation) => {
  const scene = await newScene();
  const stop = new AbortController();
  const clients = scene.steered((write, what) => {
    if (what === moment) stop.abort(new Error('Interrupted'));
    return write();
  });
  const [{ status }] = await Promise.allSettled([scene.move({ signal: stop.signal }, clients)]);
  expect(status).toBe(expectation === 'expectMoved' ? 'fulfilled' : 'rejected');
  await scene[expectation]();
});

test('the source resumes although the target is lost halfway, and the copies there stay paused', async () => {
  const scene = await newScene();
  const { source, target } = scene;
  const clients = scene.steered((write, what) => {
    if (what === 'create Machine on target') clients[1].close();
    return write();
  });
  await expect(scene.move({}, clients)).rejects.toThrow('paused copies may be left on target');
  expect((await source.find(Cluster, 'running')).spec.paused).toBeUndefined();
  expect((await target.find(Cluster, 'running')).spec.paused).toBe(true);
  await scene.expectSafe();
  await scene.move();
  await scene.expectMoved();
});

test('the target takes over although the source refuses to delete, and the originals stay paused', async () => {
  const scene = await newScene();
  const { source, target } = scene;
  const clients = scene.steered((write, what) =>
    what === 'delete Machine on source' ? fail('Denied') : write(),
  );
  await expect(scene.move({}, clients)).rejects.toThrow('Denied. The target manages the clusters now');
  expect((await source.find(Cluster, 'running')).spec.paused).toBe(true);
  expect((await target.find(Cluster, 'running')).spec.paused).toBeUndefined();
  await scene.move();
  await scene.expectMoved();
});

describe('after a kill that follows the commit', () => {
  async function committedScene() {
    const scene = await newScene();
    let isDead = false;
    const clients = scene.steered((write, what) =>
      isDead ? fail('Killed') : ((isDead = what === 'commit'), write()),
    );
    await expect(scene.move({}, clients)).rejects.toThrow('Killed');
    return scene;
  }

  test('only the same target finishes the move, and neither hub passes the clusters on', async () => {
    const { source, target, move, expectMoved } = await committedScene();
    await expect(move({}, [source.client, source.client])).rejects.toThrow(
      'was to another hub, then called target',
    );
    await expect(move({ dryRun: true })).rejects.toThrow('without --dry-run this will finish it');
    await expect(move({}, [target.client, source.client])).rejects.toThrow('is held by an unfinished move');
    await move();
    await expectMoved();
  });

  test('an original that was unpaused meanwhile is paused before the target resumes', async () => {
    const scene = await committedScene();
    await scene.source.patch(Cluster, 'running', { spec: { paused: null } });
    const clients = scene.steered(async (write) => {
      const answer = await write();
      await scene.expectSafe();
      return answer;
    });
    expect(await scene.move({}, clients)).toMatchObject({ resumed: true });
    await scene.expectMoved();
  });

  test.each([
    ['being deleted', Cluster, 'running', {}],
    ['gone', Cluster, 'resting', { finalizers: null }],
    ['gone', Machine, 'worker', { finalizers: null }],
  ])(
    'a copy that is %s stops all, until the move is abandoned by hand',
    async (_how, kind, name, metadata) => {
      const { source, target, move, expectUnmoved } = await committedScene();
      const expectNoHarm = await guardBoth();
      await target.patch(kind, name, { metadata });
      await target.client.delete(kind, target.at(name));
      const before = await Promise.all([source.contents(), target.contents()]);
      await expect(move()).rejects.toThrow(
        new RegExp(`deleted from the target.*\\n +${kind.kind} \\S+${name}`),
      );
      expect(await Promise.all([source.contents(), target.contents()])).toEqual(before);

      const { data } = await source.find(ConfigMap, 'fleetkeel-move');
      await source.patch(ConfigMap, 'fleetkeel-move', {
        data: { move: data.move.replace('committed', 'abandoned') },
      });
      await expect(move({ signal: AbortSignal.abort(new Error('Enough')) })).rejects.toThrow('Enough');
      await expectUnmoved();
      await expectNoHarm();
    },
  );
});

test('of two runs at once, the one that is overtaken takes back its writes and commits nothing', async () => {
  const scene = await newScene();
  const [reached, overtaken] = [gate(), gate()];
  const clients = scene.steered(async (write, what) => {
    if (what === 'create Machine on target') await (reached.open(), overtaken.opened);
    return write();
  });
  const first = scene.move({}, clients);
  await reached.opened;
  await expect(scene.move({ signal: AbortSignal.abort(new Error('Enough')) })).rejects.toThrow('Enough');
  overtaken.open();
  await expect(first).rejects.toThrow('Nothing has moved');
  await scene.expectUnmoved();
});

test('a rollback keeps what the target had, also if it has come to name a copy as its owner', async () => {
  const scene = await newScene();
  const { target } = scene;
  await target.createNamespace();
  await target.create(ResourceGroup, 'neighbour');
  const clients = scene.steered(async (write, what) => {
    if (what !== 'commit') return write();
    const metadata = ownedBy(await target.find(ResourceGroup, 'group'));
    await target.patch(ResourceGroup, 'neighbour', { metadata });
    return fail('Refused');
  });
  await expect(scene.move({}, clients)).rejects.toThrow('Nothing has moved');
  expect(await target.contents()).toMatchObject({ 'ResourceGroup/neighbour': { owners: undefined } });
});

describe('the command', () => {
  async function waitingCommand() {
    const scene = await newScene();
    const { source, target, namespace } = scene;
    await source.create(Secret, 'running-ca', {}, { annotations: { [BLOCK_MOVE]: '' } });
    const args = [
      bin,
      'move',
      '-n',
      namespace,
      '--kubeconfig',
      source.kubeconfig,
      '--to-kubeconfig',
      target.kubeconfig,
    ];
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { text: '' };
    child.stderr.setEncoding('utf8').on('data', (text) => (output.text += text));
    await eventually(
      () => output.text,
      (text) => text.includes('Waiting for Secret'),
      { timeoutMs: 120_000 },
    );
    async function end(signal) {
      child.kill(signal);
      const [status] = await once(child, 'close');
      await source.client.delete(Secret, source.at('running-ca'));
      return status;
    }
    return { ...scene, output, end };
  }

  test('unpauses on Ctrl-C', async () => {
    const { output, end, expectUnmoved } = await waitingCommand();
    expect(await end('SIGINT')).toBe(1);
    expect(output.text).toContain('Nothing has moved');
    await expectUnmoved();
  });

  test('is completed by the next after kill -9', async () => {
    const { source, end, move, expectMoved } = await waitingCommand();
    await end('SIGKILL');
    expect(await source.find(ConfigMap, 'fleetkeel-move')).toBeDefined();
    await move();
    await expectMoved();
  });
});
