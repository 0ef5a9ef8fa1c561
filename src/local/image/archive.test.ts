import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, readdir, readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { PACKAGE } from '../../api/package.ts';
import { writeImage } from './archive.ts';
import { imageNamesIn } from './contents.ts';
import { fleetkeelImage } from './fleetkeel-image.ts';
import { END_OF_TAR, tarFile } from './layer.ts';
import { programLayer } from './programs.ts';

let folder;
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'fleetkeel-image-'));
});
afterEach(() => rm(folder, { recursive: true, force: true }));

const at = (...path) => join(folder, ...path);
const json = async (...path) => JSON.parse(await readFile(at(...path), 'utf8'));

/** Reads an archive as a runtime does, with the system's tar, checking each blob. The layers land in `root`. */
async function unpack(file) {
  await Promise.all(['layout', 'root'].map((name) => mkdir(at(name))));
  execFileSync('tar', ['-xf', file, '-C', at('layout')]);
  async function blob({ digest, size }) {
    const path = `blobs/sha256/${digest.slice('sha256:'.length)}`;
    const content = await readFile(at('layout', path));
    expect([`sha256:${createHash('sha256').update(content).digest('hex')}`, content.length]).toEqual([
      digest,
      size,
    ]);
    return path;
  }
  const [entry] = (await json('layout', 'index.json')).manifests;
  const manifest = await json('layout', await blob(entry));
  const [Config, ...Layers] = await Promise.all([manifest.config, ...manifest.layers].map(blob));
  for (const layer of Layers) execFileSync('tar', ['-xpf', at('layout', layer), '-C', at('root')]);
  const { config, rootfs } = await json('layout', Config);
  const name = entry.annotations['io.containerd.image.name'];
  expect(rootfs.diff_ids).toEqual(manifest.layers.map(({ digest }) => digest));
  expect(await json('layout', 'manifest.json')).toEqual([{ Config, Layers, RepoTags: [name] }]);
  expect(await json('layout', 'oci-layout')).toEqual({ imageLayoutVersion: '1.0.0' });
  return { name, digest: entry.digest, config };
}

test('an archive holds its layers in order, long and unusual paths too', async () => {
  const long = `/${'folder/'.repeat(40)}größe.txt`;
  const layers = [
    { '/a': { text: 'below' }, [long]: { text: 'far' } },
    { '/a': { text: 'above' }, '/tmp': { folderMode: 0o1777 } },
  ];
  const written = await writeImage(at('web.tar'), { name: 'web', layers });
  expect(await unpack(at('web.tar'))).toMatchObject(written);
  expect(await readFile(at('root', 'a'), 'utf8')).toBe('above');
  expect(await readFile(at('root', long), 'utf8')).toBe('far');
  expect((await stat(at('root', 'tmp'))).mode & 0o7777).toBe(0o1777);
  expect(await imageNamesIn(at('web.tar'))).toEqual(['docker.io/library/web:latest']);
});

test("the bytes depend on neither files' times, their owner's umask nor the order of entries", async () => {
  await writeFile(at('source'), 'content');
  const entries = [
    ['/a/b', { copyOf: at('source') }],
    ['/c', { text: '' }],
  ];
  await writeImage(at('first.tar'), { name: 'web', layers: [Object.fromEntries(entries)] });
  await utimes(at('source'), 5, 5);
  await chmod(at('source'), 0o600);
  await writeImage(at('second.tar'), { name: 'web', layers: [Object.fromEntries(entries.toReversed())] });
  expect(await readFile(at('second.tar'))).toEqual(await readFile(at('first.tar')));
});

test.each([
  [{ '/a': { copyOf: '/nonexistent' } }, 'ENOENT'],
  [{ '/a/../../b': { text: '' } }, 'cannot be a path in an image'],
  [{ a: { text: '' } }, 'cannot be a path in an image'],
])('a build that fails leaves the old file, and no other', async (layer, problem) => {
  await writeFile(at('web.tar'), 'old');
  await expect(writeImage(at('web.tar'), { name: 'web', layers: [layer] })).rejects.toThrow(problem);
  expect(await readdir(folder)).toEqual(['web.tar']);
  expect(await readFile(at('web.tar'), 'utf8')).toBe('old');
});

test('a script is refused as a program', async () => {
  await writeFile(at('script'), '#!/bin/sh\n');
  await expect(programLayer({ script: at('script') })).rejects.toThrow('not a 64-bit Linux program');
});

test("Fleetkeel's image runs on its own loader, libraries and packages, and has no development tools", async () => {
  await writeImage(at('fleetkeel.tar'), await fleetkeelImage());
  const { config } = await unpack(at('fleetkeel.tar'));
  expect(config).toMatchObject({
    User: '65532:65532',
    Entrypoint: ['/usr/local/bin/node', '/app/dist/cli/bin.js'],
  });
  expect(existsSync(at('root/app/node_modules/vitest'))).toBe(false);

  const loader = Object.keys(await programLayer({ node: process.execPath })).find(
    (path) => !path.startsWith('/usr/local'),
  );
  const [node, bin] = config.Entrypoint.map((path) => at('root', path));
  const inImage = (...args) =>
    execFileSync(at('root', loader), ['--library-path', at('root/usr/local/lib'), ...args], {
      encoding: 'utf8',
    });
  const libraries = [...inImage('--list', node).matchAll(/=> (\S+)/g)].map(([, path]) => path);
  expect(libraries.filter((path) => !path.startsWith(at('root')))).toEqual([]);
  const script = `Promise.all(['run', 'up'].map((name) => import('${at('root/app/dist/cli')}/' + name + '.js')))`;
  inImage(node, '-e', script);
  expect(inImage(node, bin, '--version')).toBe(`${PACKAGE.version}\n`);
});

const tarOf = (path, value) => Buffer.concat([tarFile(path, Buffer.from(JSON.stringify(value))), END_OF_TAR]);
const withReference = (name) =>
  tarOf('index.json', { manifests: [{ annotations: { 'org.opencontainers.image.ref.name': name } }] });

test.each([
  [tarOf('./manifest.json', [{ RepoTags: ['web:1', 'web:2'] }]), ['web:1', 'web:2']],
  [withReference('localhost/web:1'), ['localhost/web:1']],
])("the names in other tools' archives are found", async (content, names) => {
  await writeFile(at('other.tar'), content);
  expect(await imageNamesIn(at('other.tar'))).toEqual(names);
});

test.each([
  ['', 'not a tar archive'],
  ['text'.repeat(1000), 'not a tar archive'],
  [tarOf('notes', ''), 'neither an index.json nor a manifest.json'],
  [tarOf('index.json', { manifests: 1 }), 'damaged'],
  [tarOf('manifest.json', [{ RepoTags: null }]), 'has no name'],
  [withReference('latest'), 'has no name'],
])('a file that gives no named image is refused with the reason', async (content, problem) => {
  await writeFile(at('bad.tar'), content);
  await expect(imageNamesIn(at('bad.tar'))).rejects.toThrow(problem);
});
