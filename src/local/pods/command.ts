import { fileURLToPath } from 'node:url';

/** Where one cluster's nodes keep what they run. */
export interface Place {
  /** The sandbox's folder. */
  home: string;
  /** The cluster's, with its certificates. */
  folder: string;
  /** What the names of the cluster's processes start with. */
  prefix: string;
}

/** The command of a cluster's nodes. Run it in the folder of the cluster's etcd, where its egress socket goes. */
export function nodesCommand({ home, folder, prefix }: Place, count: number | 'registered'): string[] {
  return [process.execPath, compiled('local/pods/main.js'), home, folder, prefix, String(count)];
}

/** What stands for the entrypoint of Fleetkeel's image. */
export function entrypoint(): string[] {
  return [process.execPath, compiled('cli/bin.js')];
}

/** By way of the package's root, so that it names the compiled file also when this module runs from source. */
function compiled(file: string): string {
  return fileURLToPath(new URL(`../../../dist/${file}`, import.meta.url));
}
