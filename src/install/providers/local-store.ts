import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf } from '../../kube/errors.ts';
import { isFileName, type ReleaseStore } from './release-store.ts';
import { findTextFile } from './text-file.ts';
import { isVersion } from './versions.ts';

/** The folders around `<base>/<label>/<version or latest>/<file>`. */
export function localStore(path: string, label: string): ReleaseStore {
  const [mainFile, named, folder] = [basename(path), basename(dirname(path)), dirname(dirname(path))];
  if (basename(folder) !== label || !(named === 'latest' || isVersion(named)) || !isFileName(mainFile)) {
    throw new Error(
      `Cannot use ${path} for ${label}: a local repository is <folder>/${label}/<version or latest>/<file>`,
    );
  }
  return {
    name: folder,
    mainFile,
    pinned: named === 'latest' ? undefined : named,
    async versions() {
      try {
        const entries = await readdir(folder);
        return entries.filter((entry) => isVersion(entry) && existsSync(join(folder, entry, mainFile)));
      } catch (cause) {
        throw new Error(`Cannot list the releases of ${label}: ${messageOf(cause)}`, { cause });
      }
    },
    find: (version, file) => findTextFile(join(folder, version, file)),
  };
}
