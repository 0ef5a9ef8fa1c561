import { expect, onTestFinished, test } from 'vitest';
import { admin, newNamespace } from '../../test/support/runtime-cluster.ts';
import { startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { Client, Lease, systemClock } from '../kube/index.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Election } from './leader-election.ts';

// The client's retries take real time. Its deadlines must not, or a slow machine would fail a resignation.
const withoutDeadlines = {
  now: () => systemClock.now(),
  after: (milliseconds, ...rest) =>
    milliseconds > 1000 ? () => {} : systemClock.after(milliseconds, ...rest),
};

/** Each candidate has its own clock, as each machine does, so a test decides who gets to act. */
async function setUp() {
  const lease = (await newNamespace()).at('leader');
  async function candidate(identity, now = Date.now()) {
    const relay = await startRelay();
    const client = new Client(relay.config, { clock: withoutDeadlines });
    const clock = new ManualClock(now);
    const { scope, logs } = openScope();
    // A try begins with a read, and has ended when the candidate next sets a timer.
    let isTrying = false;
    const find = client.find.bind(client);
    client.find = (...call) => {
      isTrying = true;
      return find(...call);
    };
    const after = (milliseconds, callback) => {
      isTrying = false;
      return clock.after(milliseconds, callback);
    };
    const election = new Election(
      client,
      { ...lease, identity },
      { now: () => clock.now(), after },
      scope.services.log,
    );
    onTestFinished(() => client.close());
    let state = 'standing';
    void election.win(scope.signal).then(async () => {
      state = 'leading';
      await election.hold(scope.signal);
      state = 'stopped';
    });
    const atRest = () => eventually(() => state === 'stopped' || !isTrying, undefined, { intervalMs: 2 });
    await atRest();
    /** Lets time pass one try at a time, and gives the state that the candidate is then in. */
    async function stateAfter(seconds) {
      for (let passed = 0; passed < seconds; passed += 2) {
        await clock.advance(2000);
        await atRest();
      }
      return state;
    }
    return { relay, clock, election, logs, stateAfter, state: () => state };
  }
  return { lease, candidate, spec: async () => (await admin.get(Lease, lease)).spec };
}

test('of candidates that start together, one leads', async () => {
  const { candidate } = await setUp();
  const candidates = await Promise.all(['a', 'b', 'c'].map((identity) => candidate(identity)));
  expect(candidates.map(({ state }) => state()).toSorted()).toEqual(['leading', 'standing', 'standing']);
});

test("a leader that renews keeps its Lease, whatever the other's clock says", async () => {
  const { candidate, spec } = await setUp();
  const leader = await candidate('a');
  const standby = await candidate('b', Date.now() + 86_400_000);
  for (let round = 0; round < 5; round++) {
    expect([await leader.stateAfter(4), await standby.stateAfter(4)]).toEqual(['leading', 'standing']);
  }
  expect(await spec()).toMatchObject({ holderIdentity: 'a', leaseDurationSeconds: 15, leaseTransitions: 0 });
});

test('after a resignation the next candidate leads on its next try', async () => {
  const { candidate, spec } = await setUp();
  const [leader, standby] = [await candidate('a'), await candidate('b')];
  await leader.election.resign();
  expect(await standby.stateAfter(2)).toBe('leading');
  await leader.election.resign();
  expect(await spec()).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
});

test('a leader that cannot renew stops after 10 s, and another waits out all 15', async () => {
  const { candidate } = await setUp();
  const [leader, standby] = [await candidate('a'), await candidate('b')];
  leader.relay.answer(/leases/, 500, {});
  expect(await leader.stateAfter(8)).toBe('leading');
  expect(await leader.stateAfter(2)).toBe('stopped');
  expect(await standby.stateAfter(14)).toBe('standing');
  expect(await standby.stateAfter(2)).toBe('leading');
  expect(leader.logs).toHaveLength(1);
});

test('a renewal that hangs does not keep the leader past those 10 s', async () => {
  const { candidate } = await setUp();
  const leader = await candidate('a');
  const renewal = leader.relay.hold(/^PUT/);
  await leader.clock.advance(2000);
  await eventually(() => renewal.count);
  await leader.clock.advance(8000);
  expect(await leader.stateAfter(0)).toBe('stopped');
});

test('a short outage costs the leader nothing', async () => {
  const { candidate } = await setUp();
  const leader = await candidate('a');
  leader.relay.down();
  await leader.stateAfter(6);
  leader.relay.up();
  expect(await leader.stateAfter(12)).toBe('leading');
});

test('a leader that finds its Lease taken stops', async () => {
  const { candidate, lease } = await setUp();
  const leader = await candidate('a');
  await admin.patch(Lease, lease, { spec: { holderIdentity: 'usurper' } });
  expect(await leader.stateAfter(2)).toBe('stopped');
});

test('a restart with the same identity leads at once', async () => {
  const { candidate, spec } = await setUp();
  await candidate('a');
  expect((await candidate('a')).state()).toBe('leading');
  expect((await spec()).leaseTransitions).toBe(0);
});

test('deleting the Lease does not make a second leader', async () => {
  const { candidate, lease, spec } = await setUp();
  const [leader, standby] = [await candidate('a'), await candidate('b')];
  await admin.delete(Lease, lease);
  expect([await standby.stateAfter(2), await leader.stateAfter(2)]).toEqual(['standing', 'leading']);
  expect((await spec()).holderIdentity).toBe('a');
});
