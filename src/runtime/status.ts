import type { Client } from '../kube/client.ts';
import { ApiError, isConflict, unlessNotFound } from '../kube/errors.ts';
import { mergePatch, sameJson, valueAt } from '../kube/json.ts';
import { keyOf, type KubeObject } from '../kube/object.ts';
import { sameIntent, type Change } from './change.ts';
import type { Informer } from './informer.ts';
import { startLoop, type Loop } from './loop.ts';
import type { Scope } from './scope.ts';
import { StatusDraft } from './status-draft.ts';

export { StatusDraft };

/** What is known of one object's status while a draft of it is open or unwritten. */
interface Entry {
  uid: string | undefined;
  /** What the server held when drafting began, or after our last write. Anything else is another's work. */
  stored: unknown;
  /** The last draft, until it is written. */
  wanted: unknown;
  openDrafts: number;
}

// While fresh changes are being delivered, status keeps a small share of the API server; after that, plenty.
const WRITES_WHILE_BUSY = 2;
const WRITES_WHILE_IDLE = 16;
const REFUSED_FOR_GOOD = new Set([400, 413, 422]);

/**
 * Writes one kind's statuses in the background: only what changed, of several drafts only the last, and never
 * over another writer's change. A graceful stop of the scope waits for what is unwritten.
 */
export class StatusWriter<T extends KubeObject> {
  readonly #scope: Scope;
  readonly #client: Client;
  readonly #informer: Informer<T>;
  readonly #onOutdated: (object: T) => void;
  readonly #entries = new Map<string, Entry>();
  readonly #writing = new Map<string, { over: T; status: unknown; ended: Promise<unknown> }>();
  readonly #loop: Loop;

  /** `onOutdated` must reconcile the object again: someone else wrote its status, and the draft was dropped. */
  constructor(
    scope: Scope,
    name: string,
    client: Client,
    informer: Informer<T>,
    onOutdated: (object: T) => void,
  ) {
    this.#scope = scope;
    this.#client = client;
    this.#informer = informer;
    this.#onOutdated = onOutdated;
    this.#loop = startLoop(scope, {
      name: `${name}-status`,
      concurrency: () => (scope.services.load.fresh > 0 ? WRITES_WHILE_BUSY : WRITES_WHILE_IDLE),
      drain: true,
      reconcile: (key) => this.flush(key),
    });
  }

  /** Hands a draft to `change`, and queues what it leaves there, also if it throws. */
  async update(object: T, change: (status: StatusDraft<T>) => void | Promise<void>): Promise<void> {
    const key = keyOf(object.metadata);
    const entry = this.#entryFor(key, object);
    const latest = entry.wanted ?? entry.stored;
    const draft = new StatusDraft(object, latest, this.#scope.services.clock);
    entry.openDrafts++;
    try {
      await change(draft);
    } finally {
      entry.openDrafts--;
      if (sameJson(draft.value, latest)) this.#release(key, entry);
      else if (this.#entries.get(key) === entry && sameJson(entry.wanted ?? entry.stored, latest)) {
        entry.wanted = draft.value;
        this.#loop.enqueue(key, 'backlog');
      } else {
        this.#release(key, entry);
        this.#onOutdated(object);
      }
    }
  }

  /** Whether a change is nothing but one of this writer's own writes. */
  wrote({ previous, current }: Change<T>): boolean {
    const writing = current && this.#writing.get(keyOf(current.metadata));
    if (!writing || writing.over !== previous) return false;
    // A relist reports our write and a later edit as one change.
    return sameJson(writing.status, statusOf(current)) && sameIntent(writing.over, current);
  }

  /** Writes a key's unwritten status now, after any write of it that is under way. */
  async flush(key: string): Promise<void> {
    while (this.#writing.has(key)) await this.#writing.get(key)?.ended;
    const entry = this.#entries.get(key);
    if (entry?.wanted === undefined) return;
    const object = this.#informer.get(key);
    if (!object || !isBasedOn(entry, object)) {
      this.#entries.delete(key);
      if (object) this.#onOutdated(object);
      return;
    }
    const write = this.#write(key, entry, object).finally(() => this.#writing.delete(key));
    this.#writing.set(key, { over: object, status: entry.wanted, ended: Promise.allSettled([write]) });
    await write;
  }

  #entryFor(key: string, object: T): Entry {
    const { uid } = object.metadata;
    // The caller may have read its object before our last write.
    const cached = this.#informer.get(key);
    const newest = cached && cached.metadata.uid === uid ? cached : object;
    const known = this.#entries.get(key);
    // The watch may bring our write before its answer does.
    if (known && (this.#writing.has(key) ? known.uid === uid : isBasedOn(known, newest))) return known;
    const entry = { uid, stored: statusOf(newest), wanted: undefined, openDrafts: 0 };
    this.#entries.set(key, entry);
    if (known?.wanted !== undefined) this.#onOutdated(newest);
    return entry;
  }

  async #write(key: string, entry: Entry, object: T): Promise<void> {
    const { stored, wanted } = entry;
    const settle = (): void => {
      if (entry.wanted === wanted) entry.wanted = undefined;
      this.#release(key, entry);
    };
    try {
      const written = sameJson(stored, wanted) ? object : await this.#patch(entry, object, wanted);
      if (written) entry.stored = statusOf(written);
    } catch (error) {
      // An invalid status stays invalid, and later drafts must not start from it.
      if (error instanceof ApiError && REFUSED_FOR_GOOD.has(error.code)) settle();
      throw error;
    }
    settle();
  }

  async #patch(entry: Entry, object: T, wanted: unknown): Promise<T | undefined> {
    const status = mergePatch(entry.stored, wanted);
    const over = ({ metadata }: T): Promise<T | undefined> => {
      const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status };
      return unlessNotFound(this.#client.patch<T>(object, metadata, patch, { subresource: 'status' }));
    };
    try {
      return await over(object);
    } catch (error) {
      if (!isConflict(error) || !this.#scope.signal.aborted) throw error;
      // The watch has ended, so the cache will never catch up.
      const live = await this.#client.find<T>(object, object.metadata);
      if (live && isBasedOn(entry, live)) return over(live);
      throw error;
    }
  }

  #release(key: string, entry: Entry): void {
    const isIdle = entry.wanted === undefined && entry.openDrafts === 0;
    if (isIdle && this.#entries.get(key) === entry) this.#entries.delete(key);
  }
}

function isBasedOn(entry: Entry, object: KubeObject): boolean {
  return entry.uid === object.metadata.uid && sameJson(entry.stored, statusOf(object));
}

function statusOf(object: KubeObject): unknown {
  return valueAt(object, 'status') ?? {};
}
