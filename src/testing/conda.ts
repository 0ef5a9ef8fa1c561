import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../kube/errors.ts';
import { valueAt } from '../kube/json.ts';
import { CONDA_ETCD_VERSION, type BinaryName, type Wanted } from './versions.ts';

const INSTALL_LIMIT_MS = 15 * 60_000;

const PACKAGES: Record<BinaryName, string> = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  'kube-scheduler': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  kubeadm: 'kubernetes-node',
  kubelet: 'kubernetes-node',
  'kube-proxy': 'kubernetes-node',
};

export function findCondaClient({ PATH = '' }: NodeJS.ProcessEnv): string | undefined {
  const folders = PATH.split(delimiter).filter(Boolean);
  return ['micromamba', 'mamba', 'conda']
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
}

export function condaPackages({ names, version }: Wanted): string[] {
  return [
    ...new Set(names.map((name) => `${PACKAGES[name]}=${name === 'etcd' ? CONDA_ETCD_VERSION : version}`)),
  ];
}

/** The binaries need nothing else from their environment, so the caller may move them out and delete it. */
export async function installFromConda(
  client: string,
  folder: string,
  wanted: Wanted,
): Promise<Map<BinaryName, string>> {
  const prefix = join(folder, 'environment');
  const packages = condaPackages(wanted);
  wanted.progress(
    `Installing ${packages.join(', ')} from conda-forge with ${basename(client)}; this happens once`,
  );
  const startedAt = Date.now();
  const ticker = setInterval(
    () => wanted.progress(`  still installing after ${Math.round((Date.now() - startedAt) / 1000)} s`),
    10_000,
  );
  try {
    const args = [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
    ];
    await promisify(execFile)(client, [...args, ...packages], {
      env: wanted.env,
      signal: wanted.signal,
      timeout: INSTALL_LIMIT_MS,
    });
  } catch (cause) {
    const complaints = valueAt(cause, 'stderr');
    const lastWords = typeof complaints === 'string' ? complaints.trim().split('\n').at(-1) : undefined;
    throw new Error(`${basename(client)} failed (${lastWords || messageOf(cause).split('\n')[0]})`, {
      cause,
    });
  } finally {
    clearInterval(ticker);
  }
  // A package brings more than was asked for; keeping it saves the next caller an install.
  const installed = (Object.keys(PACKAGES) as BinaryName[]).filter((name) =>
    existsSync(join(prefix, 'bin', name)),
  );
  const absent = wanted.names.filter((name) => !installed.includes(name));
  if (absent.length > 0) throw new Error(`${basename(client)} did not install ${absent.join(', ')}`);
  return new Map(installed.map((name) => [name, join(prefix, 'bin', name)]));
}
