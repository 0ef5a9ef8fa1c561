import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { z } from 'zod';
import { messageOf } from '../../kube/errors.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { sameJson } from '../../kube/json.ts';

/**
 * What the provider has handed out and started, with one file for each object. Only one provider runs on a folder,
 * so the files are read once. A change shows before it is written: two reconciles cannot choose the same address.
 */
export class Records<T> {
  readonly #folder: string;
  readonly #records = new Map<string, T>();

  constructor(folder: string, schema: z.ZodType<T>) {
    this.#folder = folder;
    for (const file of existsSync(folder) ? readdirSync(folder) : []) {
      const path = join(folder, file);
      if (file.endsWith('.partial')) rmSync(path);
      else if (file.endsWith('.json')) this.#records.set(file.slice(0, -'.json'.length), read(path, schema));
    }
  }

  get(id: string): T | undefined {
    return this.#records.get(id);
  }

  list(): (T & { id: string })[] {
    return [...this.#records].map(([id, record]) => ({ ...record, id }));
  }

  async set(id: string, record: T): Promise<T> {
    const before = this.#records.get(id);
    if (sameJson(before, record)) return record;
    this.#records.set(id, record);
    try {
      await writePrivateFile(this.#fileOf(id), JSON.stringify(record));
      return record;
    } catch (error) {
      if (before) this.#records.set(id, before);
      else this.#records.delete(id);
      throw error;
    }
  }

  async delete(id: string): Promise<void> {
    await rm(this.#fileOf(id), { force: true });
    this.#records.delete(id);
  }

  #fileOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}

function read<T>(path: string, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch (cause) {
    throw new Error(`Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
