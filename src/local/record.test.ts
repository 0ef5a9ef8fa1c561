import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { withLock } from './lock.ts';
import { readRecord, removeFolder, withMembers } from './record.ts';

// As the first release stores it. Every later one must open it.
const FORMAT_1 = {
  format: 1,
  etcdVersion: '3.4',
  ports: { hub: 20_003, fleet: 20_004, management: 20_005 },
  members: [{ name: 'member1', port: 20_006, joined: true }],
};

async function homeWith(record) {
  const home = await mkdtemp(join(tmpdir(), 'fleetkeel-record-'));
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  await writeFile(join(home, 'sandbox.json'), record);
  return home;
}

test('format 1 opens whole, also after an editor has added a BOM', async () => {
  expect(await readRecord(await homeWith(`\uFEFF${JSON.stringify(FORMAT_1)}`))).toEqual(FORMAT_1);
});

test.each([
  ['{', /Cannot read .*sandbox.json/],
  [JSON.stringify({ ...FORMAT_1, format: 2 }), /from a newer Fleetkeel/],
  [JSON.stringify({ ...FORMAT_1, ports: { ...FORMAT_1.ports, hub: 'x' } }), /ports\.hub/],
])('a record that cannot be used is refused with the reason', async (text, problem) => {
  await expect(readRecord(await homeWith(text))).rejects.toThrow(problem);
});

test('more members are added beside those there are', async () => {
  const { members } = await withMembers(FORMAT_1, 2);
  expect(members).toEqual([
    FORMAT_1.members[0],
    { name: 'member2', port: expect.any(Number), joined: false },
  ]);
});

test("deleting a sandbox spares the user's files in its folder", async () => {
  const home = await homeWith('{}');
  await writeFile(join(home, 'notes.txt'), '');
  expect(await removeFolder(home)).toEqual(['notes.txt']);
  expect(await readdir(home)).toEqual(['notes.txt']);
});

test('a second command is refused while one is at work, and let in afterwards', async () => {
  const home = await homeWith('{}');
  const second = () => withLock(home, () => Promise.resolve('ran'));
  await expect(withLock(home, second)).rejects.toThrow('Another fleetkeel command');
  expect(await second()).toBe('ran');
});
