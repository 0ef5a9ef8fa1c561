import { existsSync, readFileSync, realpathSync } from 'node:fs';

export interface Mount {
  /** The folder of its file system that is mounted. */
  root: string;
  point: string;
  type: string | undefined;
  options: string[];
}

/** See proc_pid_mountinfo(5). */
export function parseMounts(mountinfo: string): Mount[] {
  return mountinfo.split('\n').map((line) => {
    const [, , , root = '', point = ''] = line.split(' ').map(unescapeField);
    const [type, , options = ''] = line.split(' - ')[1]?.split(' ') ?? [];
    return { root, point, type, options: options.split(',') };
  });
}

/** Call it before deleting a folder, which would also empty whatever someone has mounted in it. */
export function refuseMountsIn(folder: string): void {
  if (!existsSync(folder)) return;
  const prefix = `${realpathSync(folder)}/`;
  const mounts = parseMounts(readFileSync('/proc/self/mountinfo', 'utf8'));
  const found = mounts.find(({ point }) => point.startsWith(prefix));
  if (found) {
    throw new Error(`Cannot delete ${folder}: something is mounted at ${found.point}; unmount it first`);
  }
}

function unescapeField(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_match, octal: string) =>
    String.fromCodePoint(Number.parseInt(octal, 8)),
  );
}
