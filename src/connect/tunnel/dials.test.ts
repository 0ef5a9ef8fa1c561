import { once } from 'node:events';
import { readdirSync, readlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { folderWith } from '../../../test/support/kube-cluster.ts';
import {
  API_SERVER,
  closedAfterTest,
  createFleet,
  echoed,
  openTcp,
  sendConnect,
  soon,
  startBalancer,
  startCall,
} from '../../../test/support/tunnel.ts';
import { ManualClock } from '../../testing/index.ts';
import { DialError } from './dialling.ts';

const SLOW = { type: 'address', host: 'slow.shop.svc', port: 80 };
const outcomeOf = (dial) => dial.then(() => 'connected').catch(({ code, message }) => `${code}: ${message}`);

/** A tunnel on which dials to an address never come to an end by themselves. `hanging` has their signals. */
async function startWithSlowTarget({ server: serverOptions, ...agentOptions } = {}) {
  const fleet = await createFleet();
  const hanging = [];
  const open = ({ type }, signal) =>
    type === 'api-server' ? openTcp(fleet.echo.port) : new Promise(() => hanging.push(signal));
  const pair = await fleet.startPair({ open, ...agentOptions }, serverOptions);
  const bystander = await pair.server.dial('edge', API_SERVER);
  /** With traffic between the steps, or the tunnel would be taken for dead. */
  async function pass(clock, seconds) {
    for (let second = 0; second < seconds; second++) {
      await clock.advance(1000);
      expect(await echoed(bystander)).toBe('hello');
    }
  }
  return { fleet, hanging, bystander, pass, ...pair };
}

describe('a dial', () => {
  it('that is slow delays no other', async () => {
    const { server, hanging } = await startWithSlowTarget();
    for (let count = 0; count < 50; count++) void outcomeOf(server.dial('edge', SLOW));
    await soon(() => hanging.length === 50);
    expect(await echoed(await server.dial('edge', API_SERVER))).toBe('hello');
  });

  it("is given up by the agent after 8 s, with the agent's reason", async () => {
    const clock = new ManualClock();
    const { server, hanging, pass } = await startWithSlowTarget({ clock });
    const outcome = outcomeOf(server.dial('edge', SLOW));
    await soon(() => hanging.length === 1);
    await pass(clock, 7);
    expect(hanging[0].aborted).toBe(false);
    await pass(clock, 1);
    expect(await outcome).toBe('Timeout: The target did not answer the agent within 8 s');
    expect(hanging[0].aborted).toBe(true);
  });

  it('is given up by the server after 10 s if the agent makes no progress, and is freed at both ends', async () => {
    const clock = new ManualClock();
    const { server, hanging, pass } = await startWithSlowTarget({
      clock: new ManualClock(),
      server: { clock },
    });
    const outcomes = Array.from({ length: 200 }, () => outcomeOf(server.dial('edge', SLOW)));
    await soon(() => hanging.length === 200);
    expect(await server.metric('connections')).toBe(201);
    await pass(clock, 10);
    expect(new Set(await Promise.all(outcomes))).toEqual(
      new Set(['Timeout: The dial to edge got no answer within 10 s']),
    );
    expect(await server.metric('connections')).toBe(1);
    await soon(() => hanging.every(({ aborted }) => aborted));
  });

  it('is refused at once past the limit for one member, which leaves other members alone', async () => {
    const { server, fleet } = await startWithSlowTarget();
    await fleet.startAgent(server.agentPort, { member: 'other' });
    await soon(() => server.reachable().includes('other'));
    for (let count = 1; count < 2000; count++) void outcomeOf(server.dial('edge', SLOW));
    expect(await outcomeOf(server.dial('edge', API_SERVER))).toMatch(
      /^Overloaded: .* it has 2000 connections/,
    );
    expect(await echoed(await server.dial('other', API_SERVER))).toBe('hello');
  });

  it('tells an unknown member from one that is offline, and both from what the agent refuses', async () => {
    const open = () => Promise.reject(new DialError('NotExposed', 'Der Dienst ist nicht für Sie'));
    const { server } = await (await createFleet()).startPair({ open });
    const outcomes = ['nowhere', 'other', 'edge'].map((member) => outcomeOf(server.dial(member, API_SERVER)));
    expect(await Promise.all(outcomes)).toEqual([
      'UnknownMember: There is no member nowhere',
      'Offline: Member other is offline: none of its tunnel agents is connected',
      'NotExposed: Der Dienst ist nicht für Sie',
    ]);
  });

  it('waits for an agent that another replica has, for 5 s at most', async () => {
    const [fleet, clock] = [await createFleet(), new ManualClock()];
    const server = await fleet.startServer({ clock });
    fleet.expected.add('edge').add('other');
    const [served, unserved] = ['edge', 'other'].map((member) => outcomeOf(server.dial(member, API_SERVER)));
    await fleet.startAgent(server.agentPort);
    expect(await served).toBe('connected');
    await clock.advance(5000);
    expect(await unserved).toMatch(/^Offline/);
  });
});

describe('an agent that vanishes without a word', () => {
  async function startWithVanished() {
    const [fleet, clock] = [await createFleet(), new ManualClock()];
    const server = await fleet.startServer({ clock });
    const path = await startBalancer([server.agentPort]);
    await fleet.startAgent(path.port, { clock: new ManualClock() });
    await soon(() => server.reachable().includes('edge'));
    return { fleet, clock, server, path };
  }

  it('is evicted by pings within 10 s, and its member is unreachable within 15 s', async () => {
    const { clock, server, path } = await startWithVanished();
    path.freeze();
    await clock.advance(10_000);
    await soon(async () => (await server.metric('agents')) === 0);
    expect(await outcomeOf(server.dial('edge', API_SERVER))).toMatch(/^Offline/);
    await clock.advance(5000);
    expect(server.changes).toEqual([['edge'], []]);
  });

  it('loses a dial to another agent after 2 s, and gets no more', async () => {
    const { fleet, clock, server, path } = await startWithVanished();
    const sound = await fleet.startAgent(server.agentPort);
    await soon(async () => (await server.metric('agents')) === 2);
    path.freeze();
    const dial = server.dial('edge', API_SERVER);
    await clock.advance(1999);
    expect(sound.targets).toHaveLength(0);
    await clock.advance(1);
    expect(await echoed(await dial)).toBe('hello');
    expect(await echoed(await server.dial('edge', API_SERVER))).toBe('hello');
  });
});

it('a member is reachable only while its API server answers through the tunnel', async () => {
  const [fleet, clock] = [await createFleet(), new ManualClock()];
  const server = await fleet.startServer({ clock });
  let isServing = false;
  const probe = () => (isServing ? Promise.resolve() : Promise.reject(new Error('connection refused')));
  await fleet.startAgent(server.agentPort, { probe });
  await soon(() => server.logs.some(({ msg }) => msg.endsWith('does not answer: connection refused')));
  expect(server.reachable()).toEqual([]);

  isServing = true;
  await clock.advance(2000);
  await soon(() => server.reachable().length === 1);

  isServing = false;
  const connection = await server.dial('edge', API_SERVER);
  for (let second = 0; second < 15; second++) {
    await clock.advance(1000);
    await echoed(connection);
  }
  expect(server.changes).toEqual([['edge'], []]);
  expect(await server.metric('agents')).toBe(1);
});

it('descriptors and pending dials return to their baseline after dials fail or are cancelled', async () => {
  const path = join(folderWith(), 'edge.sock');
  const clock = new ManualClock();
  const { server, hanging, fleet, pass } = await startWithSlowTarget({
    clock,
    server: { sockets: [{ member: 'edge', path }] },
  });
  const sockets = () =>
    readdirSync('/proc/self/fd').flatMap((descriptor) => {
      try {
        return [readlinkSync(`/proc/self/fd/${descriptor}`)].filter((link) => link.startsWith('socket:'));
      } catch {
        // The listing's own descriptor.
        return [];
      }
    });
  const baseline = new Set(sockets());
  const open = () => closedAfterTest(connect(path));
  const slow = { type: 'dial-request', protocol: 'tcp', address: 'slow.shop.svc:80', random: 7n };

  const [dropped, cancelled, secured] = [[], [], []];
  for (let count = 0; count < 20; count++) {
    dropped.push(open());
    startCall(dropped.at(-1)).send(slow);
    cancelled.push(startCall(open()));
    cancelled.at(-1).send(slow);
    secured.push(fleet.openClient(server));
    void sendConnect(secured.at(-1), 'slow.shop.svc.edge:80');
  }
  await soon(() => hanging.length === 60);
  expect(sockets().filter((link) => !baseline.has(link))).toHaveLength(120);
  for (const socket of [...dropped, ...secured]) socket.destroy();
  for (const call of cancelled) {
    call.send({ type: 'dial-close', random: 7n });
    call.stream.end();
    await once(call.stream, 'close');
    call.session.close();
  }
  for (const address of ['nowhere:443', 'other:443', 'no port']) {
    const socket = fleet.openClient(server);
    expect(await sendConnect(socket, address)).toBeGreaterThanOrEqual(400);
    socket.destroy();
  }
  // A client that closes before its answer looks like one that has only finished sending, so its dial runs its time.
  await pass(clock, 8);

  await soon(
    () => sockets().filter((link) => !baseline.has(link)),
    (left) => expect(left).toEqual([]),
  );
  expect(await server.metric('connections')).toBe(1);
  expect(hanging.every(({ aborted }) => aborted)).toBe(true);
});
