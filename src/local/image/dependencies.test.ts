import { mkdir, mkdtemp, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { dependencyLayer } from './dependencies.ts';

async function treeOf(packages) {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'fleetkeel-packages-')));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  for (const [path, manifest] of Object.entries(packages)) {
    await mkdir(join(root, path), { recursive: true });
    await writeFile(join(root, path, 'package.json'), JSON.stringify(manifest));
    await writeFile(join(root, path, 'index.d.ts'), '');
  }
  return root;
}

/** For each file in the layer, the folder of its package there and here. */
async function placesIn(root, path) {
  const entries = Object.entries(await dependencyLayer(join(root, path), '/app'));
  return entries.map(([place, { copyOf }]) => [dirname(place), relative(root, dirname(copyOf))]);
}

const needs = (...names) => ({ dependencies: Object.fromEntries(names.map((name) => [name, '*'])) });

test("hoisted dependencies are found, and neither development tools nor the project's other packages", async () => {
  const root = await treeOf({
    'node_modules/app': {
      ...needs('@scope/a'),
      devDependencies: { tool: '*' },
      optionalDependencies: { absent: '*' },
    },
    'node_modules/@scope/a': {
      peerDependencies: { b: '*', tool: '*' },
      peerDependenciesMeta: { tool: { optional: true } },
    },
    'node_modules/b': needs('@scope/a'),
    'node_modules/tool': {},
  });
  expect(await placesIn(root, 'node_modules/app')).toEqual([
    ['/app/node_modules/@scope/a', 'node_modules/@scope/a'],
    ['/app/node_modules/b', 'node_modules/b'],
  ]);
});

test('each package keeps the version that it had', async () => {
  const root = await treeOf({
    'node_modules/app': needs('a', 'b'),
    'node_modules/app/node_modules/b': {},
    'node_modules/a': needs('b'),
    'node_modules/b': {},
  });
  expect(await placesIn(root, 'node_modules/app')).toEqual([
    ['/app/node_modules/a', 'node_modules/a'],
    ['/app/node_modules/b', 'node_modules/app/node_modules/b'],
    ['/app/node_modules/a/node_modules/b', 'node_modules/b'],
  ]);
});

test('node_modules may be a link', async () => {
  const root = await treeOf({
    copy: needs('a'),
    'original/node_modules/a': needs('b'),
    'original/node_modules/b': {},
  });
  await symlink(join(root, 'original/node_modules'), join(root, 'copy/node_modules'));
  expect(await placesIn(root, 'copy')).toEqual([
    ['/app/node_modules/a', 'original/node_modules/a'],
    ['/app/node_modules/b', 'original/node_modules/b'],
  ]);
});

test('a dependency that is not installed is named', async () => {
  await expect(placesIn(await treeOf({ app: needs('absent') }), 'app')).rejects.toThrow('needs absent');
});
