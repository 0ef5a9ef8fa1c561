import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { processesUsing, scratchFolder } from '../../test/support/runtime-leftovers.ts';
import { eventually } from './eventually.ts';
import { spawnTethered } from './tether.ts';

/** A process that starts a control plane in a folder of its own, and never stops it. */
function carelessTest(options) {
  const folder = scratchFolder();
  const script = `
    import { startControlPlane } from '${new URL('../../dist/testing/index.js', import.meta.url).href}';
    await startControlPlane();
  `;
  const env = { ...process.env, TMPDIR: folder };
  const child = spawn(process.execPath, ['--input-type=module', '--eval', script], { env, ...options });
  onTestFinished(() => child.kill('SIGKILL'));
  const leftovers = () => [...processesUsing(folder), ...readdirSync(folder)];
  return { child, folder, leftovers };
}

test('a control plane that was never stopped lets its process exit, and goes with it', async () => {
  const { child, leftovers } = carelessTest();
  expect(await once(child, 'exit')).toEqual([0, null]);
  await eventually(leftovers, (left) => left.length === 0);
});

test("nothing is left after a SIGKILL of the test's whole process group", async () => {
  const { child, folder, leftovers } = carelessTest({ detached: true });
  await eventually(() => processesUsing(folder).some((line) => /^\S*kube-apiserver /.test(line)));
  process.kill(-Number(child.pid), 'SIGKILL');
  await eventually(leftovers, (left) => left.length === 0);
});

test("killing a program also ends the program's children", async () => {
  const folder = scratchFolder();
  const log = join(folder, 'log');
  const tethered = spawnTethered('parent', ['/bin/sh', '-c', 'tail -f "$0" >/dev/null & wait', log], log);
  await eventually(() => processesUsing(folder).some((line) => line.startsWith('tail')));
  await tethered.kill();
  expect(tethered.isRunning()).toBe(false);
  await eventually(() => processesUsing(folder).length === 0);
});
