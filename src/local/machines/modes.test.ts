import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { hasMachines, readRecord, writeRecord } from '../record.ts';
import { clustersOf } from './clusters.ts';
import { loadImages } from './units.ts';
import { upMachines } from './up.ts';

const SIMULATED = {
  format: 1,
  etcdVersion: '3.4',
  ports: { hub: 20_003, fleet: 20_004, management: 20_005 },
  members: [{ name: 'member1', port: 20_006, joined: true }],
};

async function homeWith(record) {
  const home = await mkdtemp(join(tmpdir(), 'fleetkeel-mode-'));
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  await writeRecord(home, record);
  return home;
}

test('a simulated sandbox takes neither machines nor images, and stays as it is', async () => {
  const options = { home: await homeWith(SIMULATED), signal: new AbortController().signal };
  await expect(upMachines(options)).rejects.toThrow('has simulated nodes; name another folder');
  await expect(loadImages('web.tar', options)).rejects.toThrow('simulated nodes, which run no images');
  expect(await hasMachines(options.home)).toBe(false);
  expect(await readRecord(options.home)).toEqual(SIMULATED);
});

// Certificates on the machines' disks hold these addresses, so every later release must give the same.
test('a record of machines opens, and gives each cluster the address that it had', async () => {
  const home = await homeWith({ ...SIMULATED, machines: { kubernetesVersion: '1.34.3' } });
  expect(await hasMachines(home)).toBe(true);
  expect(clustersOf(home, await readRecord(home))).toMatchObject([
    { name: 'management', port: 20_005, endpoint: 'https://10.213.0.10:6443' },
    { name: 'member1', port: 20_006, endpoint: 'https://10.213.0.11:6443' },
  ]);
});
