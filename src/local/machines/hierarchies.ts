import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';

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

/** See cgroups(7) and proc_pid_mountinfo(5). A host that has both versions keeps its controllers on v1. */
export function parseHierarchies(cgroups: string, mountinfo: string): Hierarchy[] {
  const mounts = mountinfo.split('\n').map((line) => {
    const [, , , root = '', point = ''] = line.split(' ').map(unescapeField);
    const [type, , options = ''] = line.split(' - ')[1]?.split(' ') ?? [];
    return { root, point, type, options: options.split(',') };
  });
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

function unescapeField(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_match, octal: string) =>
    String.fromCodePoint(Number.parseInt(octal, 8)),
  );
}
