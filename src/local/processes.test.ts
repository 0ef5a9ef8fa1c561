import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Processes } from './processes.ts';

async function started() {
  const home = await mkdtemp(join(tmpdir(), 'fleetkeel processes '));
  const processes = new Processes(home);
  await processes.start('idle', ['sleep', '60'], home);
  onTestFinished(async () => {
    await processes.stop('idle');
    await rm(home, { recursive: true });
  });
  return { home, processes };
}

test('a process is found again by a later command, and stopped even while it is frozen', async () => {
  const { home } = await started();
  const later = new Processes(home);
  const [{ name, pid }] = later.list();
  expect(name).toBe('idle');
  process.kill(pid, 'SIGSTOP');
  await later.stop('idle');
  expect(later.list()).toEqual([]);
});

test.each([
  ['that started at another time', (record) => record.replace(/^((?:\S+\s){22})\d+/, '$11')],
  ['after a reboot', (record) => `another-boot${record}`],
])('a process with the same number %s is not ours, and is left alone', async (_what, alter) => {
  const { home, processes } = await started();
  await writeFile(
    join(home, 'run', 'stale.pid'),
    alter(await readFile(join(home, 'run', 'idle.pid'), 'utf8')),
  );
  await processes.stop('stale');
  expect(processes.list().map(({ name }) => name)).toEqual(['idle']);
});
