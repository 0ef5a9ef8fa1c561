import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { SandboxRecord } from './record.ts';

/** Such as `3.4.16`. */
export async function etcdVersionOf(binary: string): Promise<string> {
  const { stdout } = await promisify(execFile)(binary, ['--version'], { timeout: 30_000 });
  const [, version] = /etcd Version: (\d+\.\d+\.\d+)/.exec(stdout) ?? [];
  if (!version) throw new Error(`${binary} does not say which etcd it is`);
  return version;
}

export function minorOf(version: string): string {
  return version.split('.').slice(0, 2).join('.');
}

export function checkEtcdVersion(
  { etcdVersion }: SandboxRecord,
  version: string,
  binary = 'the one found',
): void {
  if (minorOf(version) === etcdVersion) return;
  throw new Error(
    `The sandbox's data is from etcd ${etcdVersion}, but ${binary} is ${minorOf(version)}; set FLEETKEEL_ASSETS to a folder with etcd ${etcdVersion}`,
  );
}
