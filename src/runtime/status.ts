import type { Client } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { ApiError, unlessNotFound } from '../kube/errors.ts';
import { mergePatch, sameJson, valueAt } from '../kube/json.ts';
import { keyOf, type KubeObject } from '../kube/object.ts';
import { findCondition, withCondition, type Condition, type NewCondition } from './conditions.ts';
import type { Change, Informer } from './informer.ts';
import { startLoop, type Loop } from './loop.ts';
import type { Scope } from './scope.ts';

type StatusOf<T> = T extends { status?: infer Status }
  ? Partial<NonNullable<Status>>
  : Record<string, unknown>;

/** The status that an object should have. It starts as the latest one, whether or not that is stored yet. */
export class StatusDraft<T extends KubeObject> {
  readonly #generation: number | undefined;
  readonly #clock: Clock;
  #value: { conditions?: Condition[] };

  constructor(object: T, latest: unknown, clock: Clock) {
    this.#generation = object.metadata.generation;
    this.#clock = clock;
    this.#value = latest ?? {};
  }

  get value(): StatusOf<T> {
    return this.#value as StatusOf<T>;
  }

  /** Replaces the given fields. An undefined one is removed. */
  assign(fields: StatusOf<T>): void {
    this.#value = { ...this.#value, ...fields };
  }

  condition(type: string): Condition | undefined {
    return findCondition(this.#value, type);
  }

  /** Sets a condition, and gives the one that it replaces. */
  set(condition: NewCondition): Condition | undefined {
    const before = this.condition(condition.type);
    const stamp = { now: this.#clock.now(), generation: this.#generation };
    this.#value = {
      ...this.#value,
      conditions: withCondition(this.#value.conditions ?? [], condition, stamp),
    };
    return before;
  }

  remove(type: string): void {
    if (!this.condition(type)) return;
    this.#value = {
      ...this.#value,
      conditions: this.#value.conditions?.filter((other) => other.type !== type),
    };
  }
}

interface Pending {
  uid: string | undefined;
  status: unknown;
  /** What the stored status may be without someone else having written it. */
  basedOn: unknown[];
}

// While fresh changes are being delivered, status keeps a small share of the API server; after that, plenty.
const WRITES_WHILE_BUSY = 2;
const WRITES_WHILE_IDLE = 16;

/** Writes one kind's statuses in the background: only what changed, and of several drafts only the last. */
export class StatusWriter<T extends KubeObject> {
  readonly #clock: Clock;
  readonly #client: Client;
  readonly #informer: Informer<T>;
  readonly #onOutdated: (object: T) => void;
  readonly #pending = new Map<string, Pending>();
  readonly #writing = new Map<string, { over: T; status: unknown }>();
  readonly #loop: Loop;

  /** `onOutdated` must reconcile the object again: someone else wrote its status, and the draft was dropped. */
  constructor(
    scope: Scope,
    name: string,
    client: Client,
    informer: Informer<T>,
    onOutdated: (object: T) => void,
  ) {
    this.#clock = scope.services.clock;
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
    const pending = this.#pending.get(key);
    const stored = statusOf(object);
    const latest =
      pending && pending.uid === object.metadata.uid ? pending : { status: stored, basedOn: [stored] };
    const writing = this.#writing.get(key);
    const draft = new StatusDraft(object, latest.status, this.#clock);
    try {
      await change(draft);
    } finally {
      if (!sameJson(draft.value, latest.status)) {
        const basedOn = [...latest.basedOn.filter((status) => sameJson(status, stored)), latest.status];
        if (writing) basedOn.push(writing.status);
        this.#pending.set(key, { uid: object.metadata.uid, status: draft.value, basedOn });
        this.#loop.enqueue(key, 'backlog');
      }
    }
  }

  /** Whether a change is nothing but one of this writer's own writes. */
  wrote({ previous, current }: Change<T>): boolean {
    const writing = current && this.#writing.get(keyOf(current.metadata));
    return writing !== undefined && writing.over === previous && sameJson(writing.status, statusOf(current));
  }

  /** Writes a key's pending status now, unless a write of it is under way. */
  async flush(key: string): Promise<void> {
    const pending = this.#pending.get(key);
    if (!pending || this.#writing.has(key)) return;
    const object = this.#informer.get(key);
    let outdated = false;
    if (object && object.metadata.uid === pending.uid && !sameJson(statusOf(object), pending.status)) {
      outdated = !pending.basedOn.some((status) => sameJson(status, statusOf(object)));
      if (!outdated) await this.#write(key, object, pending);
    }
    if (this.#pending.get(key) === pending) this.#pending.delete(key);
    else this.#loop.enqueue(key, 'backlog');
    if (object && outdated) this.#onOutdated(object);
  }

  async #write(key: string, object: T, { status }: Pending): Promise<void> {
    const metadata = { resourceVersion: object.metadata.resourceVersion };
    const patch = { metadata, status: mergePatch(statusOf(object), status) };
    this.#writing.set(key, { over: object, status });
    try {
      await unlessNotFound(this.#client.patch(object, object.metadata, patch, { subresource: 'status' }));
    } catch (error) {
      // An invalid status stays invalid, and later drafts must not start from it.
      if (error instanceof ApiError && error.code === 422) this.#pending.delete(key);
      throw error;
    } finally {
      this.#writing.delete(key);
    }
  }
}

function statusOf(object: KubeObject | undefined): unknown {
  return valueAt(object, 'status') ?? {};
}
