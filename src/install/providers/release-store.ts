import type { TextFile } from './text-file.ts';

/** Somewhere that keeps files by version. */
export interface ReleaseStore {
  /** What messages call it. */
  name: string;
  /** The file that its URL names. */
  mainFile: string;
  /** The version that its URL names, unless that is `latest`. */
  pinned: string | undefined;
  /** The versions that have the main file, in any order. */
  versions(): Promise<string[]>;
  /** Gives undefined if the version or the file is not there. */
  find(version: string, file: string): Promise<TextFile | undefined>;
}

/** Whether a name is one step of a path, which cannot lead out of a folder. */
export function isFileName(name: string): boolean {
  return /^\w[\w.+-]{0,254}$/.test(name);
}
