import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, isPortFree, reserve } from './ports.ts';

test('a port is free until something listens on it', async () => {
  const port = await freePort();
  expect(await isPortFree(port)).toBe(true);
  const server = createServer().listen(port, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  expect(await isPortFree(port)).toBe(false);
});

test('no port is given twice, though none of them is in use yet', async () => {
  // Chance alone would repeat one among this many, 99 times in 100.
  const ports = await Promise.all(Array.from({ length: 400 }, () => freePort()));
  expect(new Set(ports).size).toBe(400);
});

test("another process's port is reserved until that process dies", async () => {
  const script = `
    import { freePort } from '${new URL('../../dist/testing/ports.js', import.meta.url).href}';
    process.stdout.write(String(await freePort()));
    process.stdin.resume();
  `;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', script]);
  onTestFinished(() => child.kill('SIGKILL'));
  const port = Number(await once(child.stdout, 'data'));
  expect(await reserve(port)).toBe(false);
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(await reserve(port)).toBe(true);
});
