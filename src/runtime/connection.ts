import { Client } from '../kube/client.ts';
import type { ClusterConfig } from '../kube/config.ts';
import { messageOf } from '../kube/errors.ts';
import type { Kind, KubeObject } from '../kube/object.ts';
import { Events } from './events.ts';
import { Informer, type InformerOptions } from './informer.ts';
import type { Scope } from './scope.ts';

/** Settings for a connection, or for one of its informers. */
export interface ConnectionOptions {
  /** Whether this process is unhealthy while such a watch stalls. By default true. */
  critical?: boolean;
}

interface Entry {
  informer: Informer<KubeObject>;
  selection: string;
  transform: unknown;
  scope: Scope;
  critical: boolean;
}

const STALL_LIMIT_MS = 60_000;

/** One cluster: a client, caches that all controllers share and that see its writes at once, and events. */
export class Connection {
  readonly client: Client;
  readonly events: Events;
  readonly #scope: Scope;
  readonly #critical: boolean;
  readonly #entries = new Map<string, Entry[]>();

  /** It lasts until the scope stops. A process may have any number. */
  constructor(scope: Scope, config: ClusterConfig, { critical = true }: ConnectionOptions = {}) {
    this.#scope = scope;
    this.#critical = critical;
    this.client = createClient(scope, config);
    this.events = new Events(scope, this.client);
    this.client.onWrite((object) => {
      for (const { informer } of this.#entries.get(idOf(object)) ?? []) informer.record(object);
    });
    scope.defer(() => this.client.close());
  }

  /** The cache of a kind, started on first use. Callers with the same options and `transform` share one. */
  informer<T extends KubeObject>(
    kind: Kind<T>,
    options: InformerOptions<T> & ConnectionOptions = {},
  ): Informer<T> {
    const { namespace, labels, fields, metadataOnly, transform, critical = this.#critical } = options;
    const selection = JSON.stringify([namespace, labels, fields, metadataOnly, options.newestFirst]);
    const entries = this.#entries.get(idOf(kind)) ?? [];
    let entry = entries.find((other) => other.selection === selection && other.transform === transform);
    if (!entry) {
      const scope = this.#scope.child();
      const informer = new Informer(scope, this.client, kind, options) as Informer<T> & Informer<KubeObject>;
      entry = { informer, selection, transform, scope, critical: false };
      this.#entries.set(idOf(kind), [...entries, entry]);
    }
    // A shared cache is critical if it is so to any of its users.
    if (critical && !entry.critical) this.#checkHealth(entry.scope, entry.informer);
    entry.critical ||= critical;
    return entry.informer as Informer<KubeObject> & Informer<T>;
  }

  /** Stops every informer of a kind that is no longer needed. Whoever still holds one sees no more changes. */
  async forget(kind: Kind<KubeObject>): Promise<void> {
    const entries = this.#entries.get(idOf(kind)) ?? [];
    this.#entries.delete(idOf(kind));
    await Promise.all(entries.map(({ scope }) => scope.stop()));
  }

  #checkHealth<T extends KubeObject>(scope: Scope, informer: Informer<T>): void {
    const watch = `The watch of ${informer.kind.kind} on ${this.client.name}`;
    scope.check('ready', () => (informer.hasSynced ? undefined : `${watch} has not synced`));
    scope.check('live', () => {
      const { failure } = informer;
      const stalled = failure && scope.services.clock.now() - failure.since >= STALL_LIMIT_MS;
      return stalled ? `${watch} has stalled: ${messageOf(failure.error)}` : undefined;
    });
  }
}

export function createClient({ services }: Pick<Scope, 'services'>, config: ClusterConfig): Client {
  const client: Client = new Client(config, {
    clock: services.clock,
    fieldManager: services.name,
    onResponse: (method, code) => services.metrics.requests.inc({ cluster: client.name, method, code }),
  });
  return client;
}

function idOf({ apiVersion, kind }: Kind<KubeObject>): string {
  return `${apiVersion} ${kind}`;
}
