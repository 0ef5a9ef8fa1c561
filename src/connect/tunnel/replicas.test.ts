import { describe, expect, it } from 'vitest';
import {
  API_SERVER,
  createFleet,
  echoed,
  readAll,
  soon,
  startBalancer,
} from '../../../test/support/tunnel.ts';
import { delayAfterDuplicate, delayAfterFailure } from './redialling.ts';

const reaches = (server) => server.reachable().includes('edge');

/** Servers behind one address, which know of each other, and an agent that has reached them all. */
async function startReplicas(...ids) {
  const fleet = await createFleet();
  const balancer = await startBalancer([]);
  const servers = new Map();
  function publish() {
    balancer.ports = [...servers.values()].map(({ agentPort }) => agentPort);
    for (const server of servers.values()) server.setReplicas([...servers.keys()]);
  }
  async function add(id) {
    servers.set(id, await fleet.startServer({ id }));
    publish();
    return servers.get(id);
  }
  function remove(id) {
    const server = servers.get(id);
    servers.delete(id);
    publish();
    return server.scope.stop(60_000);
  }
  for (const id of ids) await add(id);
  const agent = await fleet.startAgent(balancer.port);
  await soon(() => [...servers.values()].every(reaches));
  return { fleet, servers, agent, add, remove };
}

describe('behind one address', () => {
  it('an agent has one tunnel to each replica, and finds one that is added', async () => {
    const { servers, agent, add } = await startReplicas('a', 'b', 'c');
    const added = await add('d');
    await soon(() => reaches(added));
    for (const server of servers.values()) {
      expect(await echoed(await server.dial('edge', API_SERVER))).toBe('hello');
      expect(await server.metric('agents')).toBe(1);
    }
    expect(await agent.metric('servers')).toBe(4);
  });

  it('a replica that is replaced finishes its streams, while its successor takes new ones at once', async () => {
    const { fleet, servers, agent, add, remove } = await startReplicas('old');
    const stream = await servers.get('old').dial('edge', API_SERVER);
    fleet.expected.add('edge');
    const successor = await add('new');
    const stopped = remove('old');
    expect(await echoed(await successor.dial('edge', API_SERVER))).toBe('hello');
    expect(String(await readAll(stream.end('last words')))).toBe('last words');
    await stopped;
    await soon(async () => (await agent.metric('servers')) === 1);
    expect(agent.problem()).toBeUndefined();
  });
});

it('an agent that stops finishes its streams, and new ones go to another', async () => {
  const fleet = await createFleet();
  const { server, agent: leaving } = await fleet.startPair();
  const stream = await server.dial('edge', API_SERVER);
  const staying = await fleet.startAgent(server.agentPort);
  await soon(async () => (await server.metric('agents')) === 2);
  const stopped = leaving.scope.stop(60_000);
  // Its notice is ahead of the second of these on the connection.
  for (const text of ['one', 'two']) expect(await echoed(stream, text)).toBe(text);
  for (let count = 0; count < 4; count++) await server.dial('edge', API_SERVER);
  expect([leaving.targets.length, staying.targets.length]).toEqual([1, 4]);
  await readAll(stream.end());
  await stopped;
});

it('an agent says why it has no tunnel, and returns when the server does', async () => {
  const fleet = await createFleet();
  const { server, agent } = await fleet.startPair();
  await server.scope.stop();
  await soon(() =>
    agent.problem()?.startsWith(`Cannot reach the tunnel server at ${server.entrypoint.server}`),
  );
  const restarted = await fleet.startServer({ agentPort: server.agentPort });
  await soon(() => reaches(restarted));
  expect(agent.problem()).toBeUndefined();
});

it('agents redial at different times, and never wait for long', () => {
  const delays = (delay) => Array.from({ length: 200 }, delay);
  expect(new Set(delays(() => delayAfterFailure(1, false))).size).toBeGreaterThan(100);
  expect(Math.max(...delays(() => delayAfterFailure(1000, false)))).toBeLessThanOrEqual(10_000);
  expect(Math.max(...delays(() => delayAfterDuplicate(9, 3)))).toBeLessThanOrEqual(40);
  expect(Math.min(...delays(() => delayAfterDuplicate(200, 3)))).toBeGreaterThan(5000);
});
