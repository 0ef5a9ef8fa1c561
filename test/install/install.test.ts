import { mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../src/testing/index.ts';
import { repository, run, succeeds, temporaryHome } from '../support/cli.ts';

// The package as users get it, outside the checkout. FLEETKEEL_TEST_NODES lists more `node` binaries to try it on.
const nodes = [process.execPath, ...(process.env.FLEETKEEL_TEST_NODES?.split(delimiter) ?? [])];

let scratch;
let tarball;
beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'fleetkeel-install-'));
  const [{ filename }] = Object.values(
    JSON.parse(await succeeds(run('npm', ['pack', '--json', '--pack-destination', scratch]))),
  );
  tarball = join(scratch, filename);
});
afterAll(() => rm(scratch, { recursive: true, force: true }));

/** The environment of a shell in which this node comes first, and which `npm run` has not touched. */
function shellWith(node) {
  const path = process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const fromNpm = Object.keys(process.env).filter((name) =>
    /^npm_(?!config_(registry|cache|cafile|userconfig)$)/.test(name),
  );
  return {
    ...Object.fromEntries(fromNpm.map((name) => [name, undefined])),
    PATH: [dirname(node), ...path].join(delimiter),
  };
}

async function install(node, ...source) {
  const prefix = await mkdtemp(join(scratch, 'prefix-'));
  await succeeds(
    run('npm', ['install', '--global', '--prefix', prefix, ...source], {
      cwd: scratch,
      env: shellWith(node),
    }),
  );
  return prefix;
}

async function expectMainJob(node, prefix) {
  const { home, remove } = temporaryHome();
  onTestFinished(remove);
  const options = { cwd: scratch, env: { ...shellWith(node), FLEETKEEL_HOME: home } };
  const fleetkeel = (...args) => succeeds(run(join(prefix, 'bin', 'fleetkeel'), args, options));

  await fleetkeel('up');
  await fleetkeel('apply', '-f', join(prefix, 'lib/node_modules/fleetkeel/examples/hello'));
  await eventually(
    async () =>
      JSON.parse(await fleetkeel('status', '-o', 'json')).workloads[0].copies.map(
        ({ state, replicas }) => `${state} ${replicas.ready}`,
      ),
    (copies) => expect(copies).toEqual(['Ready 3', 'Ready 2', 'Ready 1']),
  );
  await fleetkeel('down', '--delete');
}

test.each(nodes)(
  'installed from npm pack, it runs the main job and its exports load, on %s',
  async (node) => {
    const prefix = await install(node, tarball);
    await expectMainJob(node, prefix);

    const project = await mkdtemp(join(scratch, 'project-'));
    await symlink(join(prefix, 'lib/node_modules'), join(project, 'node_modules'));
    const imports = Object.entries({
      api: 'Work',
      kube: 'Client',
      runtime: 'runManager',
      testing: 'eventually',
    });
    await writeFile(
      join(project, 'main.mjs'),
      imports.map(([path, name]) => `import { ${name} } from 'fleetkeel/${path}';`).join('\n'),
    );
    expect(await run(node, ['main.mjs'], { cwd: project })).toEqual({ status: 0, stdout: '', stderr: '' });
  },
);

test('installed from a git URL, it builds itself and runs the main job', async () => {
  const prefix = await install(process.execPath, '--install-links', `git+${pathToFileURL(repository).href}`);
  await expectMainJob(process.execPath, prefix);
});
