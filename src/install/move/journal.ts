import { z } from 'zod';
import { isConflict } from '../../kube/errors.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import type { Hub } from './hub.ts';

export const JOURNAL = 'fleetkeel-move';
/** As many UIDs as fit in a ConfigMap. */
export const MOST_OBJECTS = 25_000;

const Entry = z.object({
  id: z.string(),
  /** `open` becomes one of the others, and those never change. */
  state: z.enum(['open', 'committed', 'abandoned']),
  /** The hub that gets the copies. A move to a folder has none. */
  target: z.object({ id: z.string(), name: z.string() }).optional(),
  /** Where there may be copies. It is written before the first is made. */
  kinds: z.array(z.object({ apiVersion: z.string(), kind: z.string() })),
  namespaces: z.array(z.string()),
  /** From the commit on: the UIDs to remove from the source. */
  originals: z.array(z.string()),
});
export type Entry = z.output<typeof Entry>;

/**
 * A ConfigMap that exists while a move of its namespace is unfinished. Each write is conditional, so of two runs
 * that would commit and abandon the same move, only one succeeds.
 */
export class Journal {
  readonly hub: Hub;
  readonly namespace: string;
  entry: Entry;
  #stored: ConfigMap;

  private constructor(hub: Hub, stored: ConfigMap) {
    this.hub = hub;
    this.namespace = stored.metadata.namespace ?? '';
    this.#stored = stored;
    try {
      this.entry = Entry.parse(JSON.parse(stored.data?.move ?? ''));
    } catch (cause) {
      throw new Error(`${this.name} is not the record of a move that this release can read`, { cause });
    }
  }

  static async find(hub: Hub, namespace: string): Promise<Journal | undefined> {
    const stored = await hub.client.find(ConfigMap, { namespace, name: JOURNAL });
    return stored && new Journal(hub, stored);
  }

  static async open(hub: Hub, namespace: string, id: string, target: Entry['target']): Promise<Journal> {
    const entry: Entry = { id, state: 'open', target, kinds: [], namespaces: [], originals: [] };
    const metadata = { namespace, name: JOURNAL };
    const creation = hub.client.create<ConfigMap>({ ...typeMeta(ConfigMap), metadata, data: dataOf(entry) });
    return new Journal(hub, await alone(creation, namespace));
  }

  get name(): string {
    return `the ConfigMap ${this.namespace}/${JOURNAL} on ${this.hub.name}`;
  }

  async write(change: Partial<Entry>): Promise<void> {
    const entry = { ...this.entry, ...change };
    const update = this.hub.client.update({ ...this.#stored, data: dataOf(entry) });
    this.#stored = await alone(update, this.namespace);
    this.entry = entry;
  }

  async close(): Promise<void> {
    const { metadata } = this.#stored;
    await this.hub.client.delete(ConfigMap, metadata, { preconditions: { uid: metadata.uid } });
  }
}

function dataOf(entry: Entry): Record<string, string> {
  return { move: JSON.stringify(entry) };
}

async function alone<T>(write: Promise<T>, namespace: string): Promise<T> {
  try {
    return await write;
  } catch (cause) {
    if (!isConflict(cause)) throw cause;
    throw new Error(`Another run is moving the namespace ${namespace}`, { cause });
  }
}
