import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { expect, test } from 'vitest';
import { Bodies } from './body.ts';

test('large requests that wait for some policies leave room for the requests of others', async () => {
  const bodies = new Bodies();
  const releases = [];
  const send = (policy, mib) =>
    new Promise((resolve) => {
      const request = new IncomingMessage(new Socket());
      request.push(Buffer.alloc(mib * 2 ** 20));
      request.push(null);
      const hold = () => new Promise((release) => resolve(releases.push(release) && 'held'));
      bodies.use(policy, request, hold).catch(({ status }) => resolve(status));
    });

  for (const policy of ['a', 'b', 'c', 'd']) {
    expect([await send(policy, 8), await send(policy, 8), await send(policy, 1)]).toEqual([
      'held',
      'held',
      429,
    ]);
  }
  expect([await send('e', 2), await send('e', 0.5)]).toEqual([429, 'held']);
  for (const release of releases) release();
  await new Promise(setImmediate);
  expect(await send('a', 8)).toBe('held');
});
