import { randomBytes } from 'node:crypto';
import type { Client } from '../kube/client.ts';
import { isConflict, messageOf, unlessNotFound } from '../kube/errors.ts';
import { Event } from '../kube/kinds.ts';
import { describeObject, timestamp, typeMeta, type KubeObject } from '../kube/object.ts';
import { startLoop, type Loop } from './loop.ts';
import type { Scope } from './scope.ts';

const MOST_REMEMBERED = 2000;
const MESSAGE_LIMIT = 1024;
const REPEAT_EVERY_MS = 60_000;

interface Series {
  event: Event;
  writtenAt: number | undefined;
}

/** Records Events in the background. A repeat raises the first one's count, at most once a minute. */
export class Events {
  readonly #scope: Scope;
  readonly #client: Client;
  readonly #series = new Map<string, Series>();
  readonly #loop: Loop;

  constructor(scope: Scope, client: Client) {
    this.#scope = scope;
    this.#client = client;
    this.#loop = startLoop(scope, {
      name: 'events',
      concurrency: 1,
      drain: true,
      reconcile: (key) => this.#write(key),
    });
  }

  /** Reports that something went well again. `reason` is in CamelCase. */
  normal(object: KubeObject, reason: string, message: string): void {
    this.#record(object, 'Normal', reason, message);
  }

  /** Reports that something is wrong. `reason` is in CamelCase. */
  warning(object: KubeObject, reason: string, message: string): void {
    this.#record(object, 'Warning', reason, message);
  }

  #record(object: KubeObject, type: string, reason: string, message: string): void {
    const now = this.#scope.services.clock.now();
    const key = [describeObject(object), object.metadata.uid, type, reason, message].join('\n');
    const series = this.#series.get(key) ?? {
      event: this.#first(object, type, reason, message),
      writtenAt: undefined,
    };
    series.event.count = (series.event.count ?? 0) + 1;
    series.event.lastTimestamp = timestamp(now);
    // The map is kept in order of use, and the least recent series makes way.
    this.#series.delete(key);
    this.#series.set(key, series);
    const [oldest = ''] = this.#series.keys();
    if (this.#series.size > MOST_REMEMBERED) this.#series.delete(oldest);
    if (now - (series.writtenAt ?? -Infinity) >= REPEAT_EVERY_MS) this.#loop.enqueue(key, 'backlog');
  }

  #first(object: KubeObject, type: string, reason: string, message: string): Event {
    const { name, namespace, uid } = object.metadata;
    const source = this.#scope.services.name;
    const prefix =
      name
        .toLowerCase()
        .replace(/[^a-z\d]+/g, '-')
        .slice(0, 200)
        .replace(/^-|-$/g, '') || 'event';
    return {
      ...typeMeta(Event),
      metadata: { name: `${prefix}.${randomBytes(8).toString('hex')}`, namespace: namespace ?? 'default' },
      involvedObject: { ...typeMeta(object), name, namespace, uid },
      type,
      reason,
      message: message.slice(0, MESSAGE_LIMIT),
      source: { component: source },
      reportingComponent: source,
      firstTimestamp: timestamp(this.#scope.services.clock.now()),
    };
  }

  async #write(key: string): Promise<void> {
    const series = this.#series.get(key);
    if (!series) return;
    const { event, writtenAt } = series;
    series.writtenAt = this.#scope.services.clock.now();
    try {
      const repeat = { count: event.count, lastTimestamp: event.lastTimestamp };
      const raised =
        writtenAt !== undefined && (await unlessNotFound(this.#client.patch(Event, event.metadata, repeat)));
      if (!raised) await this.#client.create(event);
    } catch (error) {
      // An earlier try got through though its answer was lost, so the next repeat can raise that one.
      if (isConflict(error)) return;
      // An event is a courtesy: the same fact is in a condition, so it is not worth a retry.
      series.writtenAt = writtenAt;
      this.#scope.services.log.warn({ reason: event.reason }, messageOf(error));
    }
  }
}
