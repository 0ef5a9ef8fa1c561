import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { newMachine, writeProgram } from '../../test/support/runtime-mirror.ts';

const contentOf = (path) => readFileSync(path, 'utf8');

/** A conda client that notes its arguments, and "installs" some programs into the prefix that it is given. */
function installConda({ env, home }, name, programs) {
  const script = `#!/bin/sh
    PATH=/usr/bin:/bin
    echo "${name} $*" >> "$HOME/calls"
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin"
    for program in ${programs.join(' ')}; do
      printf 'conda %s' $program > "$2/bin/$program" && chmod +x "$2/bin/$program"
    done`;
  writeProgram(join(env.PATH, name), script);
  return () => contentOf(join(home, 'calls')).trim().split('\n');
}

describe('the order of sources', () => {
  test('each binary comes from the first folder that has it, and nothing is fetched', async () => {
    const { home, env, cache, find, requests, progress } = await newMachine();
    env.FLEETKEEL_ASSETS = join(home, 'ours');
    env.KUBEBUILDER_ASSETS = join(home, 'theirs');
    const names = ['etcd', 'kube-apiserver', 'kubectl'];
    for (const [index, folder] of [env.FLEETKEEL_ASSETS, env.KUBEBUILDER_ASSETS, cache].entries()) {
      for (const name of names.slice(0, index + 1)) writeProgram(join(folder, name), '');
    }
    mkdirSync(join(env.FLEETKEEL_ASSETS, 'kubectl'));
    expect(await find(names)).toEqual({
      etcd: join(env.FLEETKEEL_ASSETS, 'etcd'),
      'kube-apiserver': join(env.KUBEBUILDER_ASSETS, 'kube-apiserver'),
      kubectl: join(cache, 'kubectl'),
    });
    expect([requests, progress]).toEqual([[], []]);
  });

  test('an assets folder that does not exist is an error, not a reason to download', async () => {
    const { env, home, find } = await newMachine();
    env.KUBEBUILDER_ASSETS = join(home, 'typo');
    await expect(find(['etcd'])).rejects.toThrow(/^KUBEBUILDER_ASSETS names .*typo, which does not exist/);
  });

  test('the cache follows XDG_CACHE_HOME, and has a folder for each version', async () => {
    const { env, home, find } = await newMachine();
    env.XDG_CACHE_HOME = join(home, 'xdg');
    const kubectl = join(env.XDG_CACHE_HOME, 'fleetkeel', `1.33.4-${process.arch}`, 'kubectl');
    writeProgram(kubectl, '');
    expect(await find(['kubectl'], { version: '1.33.4' })).toEqual({ kubectl });
  });

  test('a version must be one', async () => {
    const { find } = await newMachine();
    await expect(find(['etcd'], { version: '../latest' })).rejects.toThrow('is not a Kubernetes version');
  });
});

describe('a conda client', () => {
  test('is asked once, for pinned packages from conda-forge alone, and all that it brings is kept', async () => {
    const machine = await newMachine();
    const calls = installConda(machine, 'conda', [
      'etcd',
      'kube-apiserver',
      'kube-scheduler',
      'kube-log-runner',
    ]);
    expect(contentOf((await machine.find(['etcd', 'kube-apiserver'])).etcd)).toBe('conda etcd');
    await machine.find(['kube-scheduler']);
    expect(calls()).toEqual([
      expect.stringMatching(
        /--override-channels --channel conda-forge etcd=3.4.16 kubernetes-server=1.34.3$/,
      ),
    ]);
    expect(machine.cached()).toEqual(['etcd', 'kube-apiserver', 'kube-scheduler']);
    expect(machine.progress[0]).toMatch(/^Installing etcd=3.4.16, .* with conda/);
    expect(machine.requests).toEqual([]);
  });

  test('is micromamba if there are several, and is asked only for what is missing', async () => {
    const machine = await newMachine();
    const [calls] = ['conda', 'mamba', 'micromamba'].map((name) => installConda(machine, name, ['kubectl']));
    writeProgram(join(machine.cache, 'etcd'), '');
    await machine.find(['etcd', 'kubectl']);
    expect(calls()).toEqual([expect.stringMatching(/^micromamba .*conda-forge kubernetes-client=1.34.3$/)]);
  });

  test('that leaves a binary out gives way to the releases, and says so', async () => {
    const machine = await newMachine();
    installConda(machine, 'mamba', []);
    expect(contentOf((await machine.find(['etcd'])).etcd)).toBe('released etcd');
    expect(machine.progress).toContain('mamba did not install etcd; trying the official releases');
  });

  test('that fails is quoted, with the failed download, in one line that says what to install', async () => {
    const { env, files, find, cached } = await newMachine();
    writeProgram(join(env.PATH, 'micromamba'), '#!/bin/sh\necho noise >&2; echo no network >&2; exit 1');
    files.clear();
    const { message } = await find(['etcd', 'kubectl']).catch((error) => error);
    expect(message).toBe(
      'Cannot get etcd, kubectl: micromamba failed (no network); ' +
        `cannot download ${env.FLEETKEEL_ETCD_MIRROR}v3.6.5/SHA256SUMS (HTTP 404). ` +
        'Run "micromamba create -p DIR -c conda-forge etcd=3.4.16 kubernetes-client=1.34.3" ' +
        'and set FLEETKEEL_ASSETS to DIR/bin, or to any folder that holds them.',
    );
    expect(cached()).toEqual([]);
  });
});
