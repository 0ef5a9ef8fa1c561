import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { ETCD_ARCHIVE, KUBECTL, newMachine } from '../../test/support/runtime-mirror.ts';
import { eventually } from './eventually.ts';
import { freePort } from './ports.ts';

const stall = (response) => response.writeHead(200, { 'content-length': 1000 }).write('the start');

test('good releases are checked, unpacked and cached, and not downloaded twice', async () => {
  const { find, cached, requests } = await newMachine();
  const { etcd, kubectl } = await find(['etcd', 'kubectl']);
  expect([etcd, kubectl].map((path) => readFileSync(path, 'utf8'))).toEqual([
    'released etcd',
    'released kubectl',
  ]);
  await find(['etcd', 'kubectl']);
  expect(requests).toHaveLength(4);
  expect(cached()).toEqual(['etcd', 'kubectl']);
});

test('a download reports its progress', async () => {
  const { find, publishKubectl, progress } = await newMachine();
  publishKubectl(Buffer.alloc(4 * 2 ** 20));
  await find(['kubectl']);
  expect(progress).toEqual([
    expect.stringMatching(/^Downloading http:.*\/kubectl$/),
    ...[25, 50, 75, 100].map((percent) => `  ${percent}% of 4 MiB`),
  ]);
});

test('two callers that download at once both get whole binaries', async () => {
  const { find, cached } = await newMachine();
  const found = await Promise.all([find(['kubectl']), find(['kubectl'])]);
  expect(readFileSync(found[1].kubectl, 'utf8')).toBe('released kubectl');
  expect(cached()).toEqual(['kubectl']);
});

test.each([
  ['a damaged binary', ({ files }) => files.set(KUBECTL, 'tampered'), /kubectl is damaged/],
  ['a damaged archive', ({ files }) => files.set(ETCD_ARCHIVE, 'tampered'), /tar\.gz is damaged/],
  [
    'a download that is cut short',
    ({ files }) => files.set(KUBECTL, (response) => stall(response) && response.socket.end()),
    /cannot download \S+kubectl \(.+\)/,
  ],
  ['a missing binary', ({ files }) => files.delete(KUBECTL), /kubectl \(HTTP 404\)/],
  ['a missing checksum', ({ files }) => files.delete(`${KUBECTL}.sha256`), /sha256 \(HTTP 404\)/],
  ['a page in place of a checksum', ({ files }) => files.set(`${KUBECTL}.sha256`, '<p>'), /has no checksum/],
  ['an archive without etcd', ({ publishEtcd }) => publishEtcd(['etcdctl']), /holds no etcd/],
  [
    'an unreachable mirror',
    async ({ env }) => (env.FLEETKEEL_KUBERNETES_MIRROR = `http://127.0.0.1:${await freePort()}`),
    /ECONNREFUSED/,
  ],
])('%s gives one line with the cause and the remedy, and leaves nothing', async (_what, spoil, cause) => {
  const machine = await newMachine();
  await spoil(machine);
  const { message } = await machine.find(['etcd', 'kubectl']).catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).toMatch(/^Cannot get etcd, kubectl: .*Run "micromamba create .*FLEETKEEL_ASSETS.*$/);
  expect(machine.cached()).toEqual([]);
});

test('an interrupted download throws the reason, and leaves nothing', async () => {
  const { find, files, requests, cached } = await newMachine();
  files.set(KUBECTL, stall);
  const interruption = new AbortController();
  const outcome = find(['kubectl'], { signal: interruption.signal }).catch(({ message }) => message);
  await eventually(() => requests.includes(KUBECTL));
  interruption.abort(new Error('Interrupted'));
  expect(await outcome).toBe('Interrupted');
  expect(cached()).toEqual([]);
});

test('a process that is killed while it downloads leaves nothing either', async () => {
  const { env, files, requests, cached } = await newMachine();
  files.set(KUBECTL, stall);
  const script = `
    import { findBinaries } from '${new URL('../../dist/testing/binaries.js', import.meta.url).href}';
    await findBinaries(['kubectl'], { env: ${JSON.stringify(env)} });
  `;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', script], { stdio: 'ignore' });
  onTestFinished(() => child.kill('SIGKILL'));
  await eventually(() => requests.includes(KUBECTL));
  expect(cached()).toHaveLength(1);
  child.kill('SIGKILL');
  await eventually(cached, (entries) => entries.length === 0);
});
