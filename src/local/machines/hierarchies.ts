import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parseMounts } from '../mounts.ts';

/** One cgroup hierarchy, and a process's place in it. */
export interface Hierarchy {
  version: 1 | 2;
  /** On v1, such as `cpu` and `cpuacct`, or `name=systemd`. */
  controllers: string[];
  /** The folder of the process's cgroup. */
  own: string;
}

export function ownHierarchies(): Hierarchy[] {
  return parseHierarchies(
    readFileSync('/proc/self/cgroup', 'utf8'),
    readFileSync('/proc/self/mountinfo', 'utf8'),
  );
}

/** See cgroups(7). A host that has both versions keeps its controllers on v1. */
export function parseHierarchies(cgroups: string, mountinfo: string): Hierarchy[] {
  const mounts = parseMounts(mountinfo);
  const all = [...cgroups.matchAll(/^\d+:([^:]*):(.+)$/gm)].flatMap(
    ([, list = '', path = '']): Hierarchy[] => {
      const controllers = list.split(',').filter(Boolean);
      const mount = mounts.findLast(
        ({ type, options, root }) =>
          type === (list ? 'cgroup' : 'cgroup2') &&
          controllers.every((controller) => options.includes(controller)) &&
          !relative(root, path).startsWith('..'),
      );
      return mount
        ? [{ version: list ? 1 : 2, controllers, own: join(mount.point, relative(mount.root, path)) }]
        : [];
    },
  );
  const version = all.some(({ controllers }) => controllers.includes('memory')) ? 1 : 2;
  return all.filter((hierarchy) => hierarchy.version === version);
}
