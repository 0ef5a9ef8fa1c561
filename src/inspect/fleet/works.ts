import { Work } from '../../api/work/work.ts';
import { uniqueName, type ObjectRef } from '../../delivery/names.ts';
import type { Client } from '../../kube/client.ts';
import type { Store } from '../../runtime/store.ts';
import { FROM_CACHE, listAll } from './snapshot.ts';

// Each template's Works take a request, for which the server goes through all of them.
const MOST_READ_SINGLY = 10;

export function readWorksOf(fleet: Client, template: ObjectRef): Promise<Work[]> {
  return listAll(fleet, Work, { ...FROM_CACHE, fields: `metadata.name=${uniqueName(template)}` });
}

/** Fills a snapshot with Works as they are needed. They are most of what a large fleet stores. */
export class WorkReader {
  readonly #fleet: Client;
  /** The names of the Works that are in, and that may have been changed or deleted there since. */
  readonly #read = new Set<string>();
  #all: Promise<Work[]> | undefined;
  #hasAll = false;

  constructor(fleet: Client) {
    this.#fleet = fleet;
  }

  get hasAll(): boolean {
    return this.#hasAll;
  }

  /** Starts on all of them at once, if this many templates would need that anyway. */
  expect(templates: number): Promise<unknown> | undefined {
    return templates > MOST_READ_SINGLY ? this.#listAll() : undefined;
  }

  async read(templates: ObjectRef[], into: Store<Work>): Promise<void> {
    if (this.#hasAll) return;
    const missing = new Map(templates.map((template) => [uniqueName(template), template]));
    for (const name of this.#read) missing.delete(name);
    if (this.#all || this.#read.size + missing.size > MOST_READ_SINGLY) {
      await this.readAll(into);
      return;
    }
    const lists = await Promise.all(
      [...missing.values()].map((template) => readWorksOf(this.#fleet, template)),
    );
    for (const work of lists.flat()) into.set(work);
    for (const name of missing.keys()) this.#read.add(name);
  }

  /** Says whether any had been left unread. */
  async readAll(into: Store<Work>): Promise<boolean> {
    if (this.#hasAll) return false;
    for (const work of await this.#listAll()) if (!this.#read.has(work.metadata.name)) into.set(work);
    this.#hasAll = true;
    return true;
  }

  #listAll(): Promise<Work[]> {
    this.#all ??= listAll(this.#fleet, Work, FROM_CACHE);
    return this.#all;
  }
}
