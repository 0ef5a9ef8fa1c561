import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../kube/errors.ts';
import { condaPackages, findCondaClient, installFromConda } from './conda.ts';
import { downloadReleases } from './releases.ts';
import { removeOnExit } from './tether.ts';
import { KUBERNETES_VERSION, type BinaryName, type Wanted } from './versions.ts';

/** How to find Kubernetes and etcd. */
export interface BinaryOptions {
  /** Such as `1.33.4`. By default the pinned one. Binaries in an assets folder are used whatever their version. */
  version?: string | undefined;
  /** Told about each slow step. By default it writes to stderr. */
  progress?: ((message: string) => void) | undefined;
  /** Where the variables and PATH are read. By default this process's. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal | undefined;
}

/**
 * The path of each binary. Each is taken from the first source that has it: `FLEETKEEL_ASSETS`,
 * `KUBEBUILDER_ASSETS`, the cache, a conda client on PATH, the official releases.
 */
export async function findBinaries<Name extends BinaryName>(
  names: readonly Name[],
  options: BinaryOptions = {},
): Promise<Record<Name, string>> {
  const { env = process.env, version = KUBERNETES_VERSION, signal } = options;
  const { progress = (message) => void process.stderr.write(`${message}\n`) } = options;
  if (!/^1\.\d+\.\d+$/.test(version)) {
    throw new TypeError(`${version} is not a Kubernetes version such as 1.34.3`);
  }
  const cache = cacheFolder(version, env);
  const folders = [...assetFolders(env), cache];
  const locate = (name: Name): string | undefined =>
    folders.map((folder) => join(folder, name)).find(isExecutable);

  const missing = names.filter((name) => !locate(name));
  if (missing.length > 0) await fillCache(cache, { names: missing, version, env, progress, signal });
  return Object.fromEntries(names.map((name) => [name, locate(name)])) as Record<Name, string>;
}

/** Where the binaries of one Kubernetes version are kept, and what is made from them. */
export function cacheFolder(version: string, env: NodeJS.ProcessEnv = process.env): string {
  const root = env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache');
  return resolve(root, 'fleetkeel', `${version}-${process.arch}`);
}

export const ASSET_VARIABLES = ['FLEETKEEL_ASSETS', 'KUBEBUILDER_ASSETS'];

export function assetFolders(env: NodeJS.ProcessEnv): string[] {
  return ASSET_VARIABLES.flatMap((variable) => {
    const folder = env[variable];
    if (folder && !existsSync(folder)) {
      throw new Error(`${variable} names ${folder}, which does not exist; correct or unset it`);
    }
    return folder ? [resolve(folder)] : [];
  });
}

/** Each binary enters the cache by a rename, so an interrupted or concurrent run never leaves half of one. */
async function fillCache(cache: string, wanted: Wanted): Promise<void> {
  if (process.platform !== 'linux') {
    throw new Error('Local control planes need Linux: Kubernetes has no other server builds');
  }
  const conda = findCondaClient(wanted.env);
  const sources = [
    ...(conda ? [(folder: string) => installFromConda(conda, folder, wanted)] : []),
    (folder: string) => downloadReleases(folder, wanted),
  ];
  const failures: unknown[] = [];
  await mkdir(cache, { recursive: true });
  for (const fetchInto of sources) {
    if (failures.length > 0) wanted.progress(`${messageOf(failures[0])}; trying the official releases`);
    const scratch = await mkdtemp(join(cache, '.partial-'));
    const cancelRemoval = removeOnExit(scratch);
    try {
      for (const [name, path] of await fetchInto(scratch)) await rename(path, join(cache, name));
      return;
    } catch (error) {
      wanted.signal?.throwIfAborted();
      failures.push(error);
    } finally {
      await rm(scratch, { recursive: true, force: true });
      cancelRemoval();
    }
  }
  const install = `micromamba create -p DIR -c conda-forge ${condaPackages(wanted).join(' ')}`;
  throw new AggregateError(
    failures,
    `Cannot get ${wanted.names.join(', ')}: ${failures.map(messageOf).join('; ')}. ` +
      `Run "${install}" and set FLEETKEEL_ASSETS to DIR/bin, or to any folder that holds them.`,
  );
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
