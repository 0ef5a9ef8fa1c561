import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeSystemFiles } from './disk.ts';

test("links on a machine's disk are replaced, and what they point to on the host is not written", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-disk-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const [disk, host] = [join(folder, 'disk'), join(folder, 'host')];
  for (const path of [join(disk, 'etc'), host]) await mkdir(path, { recursive: true });
  await writeFile(join(host, 'hostname'), 'host\n');
  await symlink(join(host, 'hostname'), join(disk, 'etc/hostname'));
  await symlink(host, join(disk, 'etc/containerd'));

  const addresses = { ip: '192.0.2.1', podSubnet: '198.51.100.0/24' };
  await writeSystemFiles(disk, { name: 'edge', addresses, pauseImage: 'pause' });

  expect(await readdir(host)).toEqual(['hostname']);
  expect(await readFile(join(host, 'hostname'), 'utf8')).toBe('host\n');
  expect(await readFile(join(disk, 'etc/hostname'), 'utf8')).toBe('edge\n');
  expect(await readdir(join(disk, 'etc/containerd'))).toEqual(['config.toml']);
});
