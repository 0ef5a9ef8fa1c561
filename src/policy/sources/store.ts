import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { codeOf, messageOf } from '../../kube/errors.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { digestOf, hasDigest } from './registry.ts';

export const MODULE_LIMIT_BYTES = 128 * 1024 * 1024;

/** Downloaded modules by digest, and for each address the digest that it last gave. Losing it loses nothing. */
export class Store {
  readonly #folder: string;
  readonly #log: Logger;

  constructor(folder: string, log: Logger) {
    this.#folder = folder;
    this.#log = log;
  }

  /** Undefined if it is not there, or is damaged. */
  async byDigest(digest: string): Promise<Buffer | undefined> {
    const bytes = await readModuleFile(this.#pathOf('modules', digest)).catch(() => undefined);
    return bytes && hasDigest(bytes, digest) ? bytes : undefined;
  }

  async byAddress(address: string): Promise<Buffer | undefined> {
    const digest = await readFile(this.#pathOf('addresses', digestOf(Buffer.from(address))), 'utf8').catch(
      () => '',
    );
    return /^sha256:[\da-f]{64}$/.test(digest) ? this.byDigest(digest) : undefined;
  }

  /** A folder that cannot be written only means downloading again. */
  async keep(address: string, bytes: Buffer): Promise<void> {
    const digest = digestOf(bytes);
    try {
      await writePrivateFile(this.#pathOf('modules', digest), bytes);
      await writePrivateFile(this.#pathOf('addresses', digestOf(Buffer.from(address))), digest);
    } catch (error) {
      this.#log.warn(`Cannot keep a module in ${this.#folder}: ${messageOf(error)}`);
    }
  }

  #pathOf(shelf: string, digest: string): string {
    return join(this.#folder, shelf, digest.replace(':', '-'));
  }
}

export async function readModuleFile(path: string): Promise<Buffer> {
  const found = await stat(path).catch((cause: unknown) => {
    throw codeOf(cause) === 'ENOENT' ? new Error('there is no such file', { cause }) : cause;
  });
  if (!found.isFile()) throw new Error('it is not a file');
  if (found.size > MODULE_LIMIT_BYTES) {
    throw new Error(`it is larger than ${MODULE_LIMIT_BYTES / 2 ** 20} MiB`);
  }
  // What lies under /proc claims to be empty, and may have no end.
  return found.size === 0 ? Buffer.alloc(0) : readFile(path);
}
