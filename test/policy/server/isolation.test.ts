import { afterAll, beforeAll, expect, test } from 'vitest';
import { QUEUE_LIMIT } from '../../../src/policy/engine/pool.ts';
import { moduleAt } from '../../support/policy-modules.js';
import { cel, podOf, reviewOf, startServer } from '../../support/policy-server.js';

const probe = { module: moduleAt('probe') };
const looping = { ...probe, settings: { action: 'loop' } };
const TIMED_OUT = {
  code: 500,
  message: 'Policy execution interrupted because it exceeded the allowed execution time',
};
const pod = podOf('web');
let server;

beforeAll(async () => {
  const policies = {
    probe,
    good: cel('true'),
    looping,
    stuck: { ...looping, timeoutEvalSeconds: 600 },
    'monitored-loop': { ...looping, policyMode: 'monitor' },
    'slow-cel': cel('cel.bind(r, lists.range(1000), r.all(a, r.all(b, r.all(c, r.all(d, true)))))'),
    'greedy-cel': {
      ...cel('size(lists.range(100000).map(a, lists.range(100000))) > 0'),
      timeoutEvalSeconds: 60,
    },
    'greedy-text': {
      ...cel(
        "cel.bind(s, lists.range(500000).map(a, 'aaaaaaaa').join(), size(lists.range(1000).map(a, (s + 'b').upperAscii())) > 0)",
      ),
      timeoutEvalSeconds: 60,
    },
    either: { expression: 'looping() || good()', message: 'no', policies: { looping, good: cel('true') } },
  };
  server = await startServer(policies, { env: { FLEETKEEL_POLICY_MEMORY: 64, A_SECRET: 'hidden' } });
});
afterAll(() => server.stop());

const messageOf = async (action) => (await server.raw('probe', { action })).status.message;

test('each evaluation gets a fresh instance', async () => {
  expect([await messageOf('count'), await messageOf('count'), await messageOf('count')]).toEqual([
    '1',
    '1',
    '1',
  ]);
});

test('a module sees no variables, folders or sockets', async () => {
  // 8 is WASI's EBADF.
  expect(await messageOf('look around')).toBe('0 variables, folders 8, sockets 8');
});

test('a module cannot grow past the memory cap', async () => {
  expect(await messageOf('grow')).toMatch(/^6[34] MiB$/);
});

test('a crash or a senseless answer denies that request alone', async () => {
  expect((await server.raw('probe', { action: 'crash' })).status).toEqual({
    code: 500,
    message: 'unreachable',
  });
  for (const answer of [[], { accepted: 1 }]) {
    expect((await server.raw('probe', { action: 'answer', answer })).status.code).toBe(500);
  }
  expect((await server.raw('probe', {})).allowed).toBe(true);
});

test('a loop is ended at its deadline, in Wasm, in CEL and in a group', async () => {
  const [wasm, slow, monitored, either] = await Promise.all(
    ['looping', 'slow-cel', 'monitored-loop', 'either'].map((id) => server.review(id, pod)),
  );
  expect(wasm).toEqual({ uid: 'the-uid', allowed: false, status: TIMED_OUT });
  expect([slow.status, monitored.allowed, either.allowed]).toEqual([TIMED_OUT, true, true]);
});

test('a policy that loops on one request answers the next', async () => {
  expect(await messageOf('loop')).toBe(TIMED_OUT.message);
  expect(await messageOf('count')).toBe('1');
});

test.each(['greedy-cel', 'greedy-text'])('%s runs out of memory, and the server does not', async (id) => {
  expect((await server.review(id, pod)).status.message).toContain('exceeded 64 MiB of memory');
  expect((await server.review('good', pod)).allowed).toBe(true);
});

test('while a policy is stuck its queue is bounded, the excess is refused at once, and others are served', async () => {
  const statuses = [];
  const calls = Array.from({ length: QUEUE_LIMIT + 20 }, () =>
    server.send('/validate/stuck', reviewOf(pod)).then(
      ({ status, body }) => statuses.push(`${status} ${body.message}`),
      () => {},
    ),
  );
  await Promise.race(calls);
  expect(statuses[0]).toBe(`429 ${QUEUE_LIMIT} requests are waiting for this policy already`);
  for (let index = 0; index < 20; index++) expect((await server.review('good', pod)).allowed).toBe(true);
  const metrics = await (await server.plain('/metrics')).text();
  expect(Number(/^fleetkeel_policy_queued (\d+)/m.exec(metrics)[1])).toBeLessThanOrEqual(QUEUE_LIMIT);
  expect(Number(/^fleetkeel_policy_workers (\d+)/m.exec(metrics)[1])).toBeLessThanOrEqual(10);
});
