import { ConfigMap, Secret, Service } from '../../kube/kinds.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { Informer } from '../../runtime/informer.ts';
import { startLoop, type LoopContext } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { CONFIG_MAPS } from './names.ts';
import { revisionOf, settingsIn, type Settings } from './settings.ts';

/** An installation's namespace, as the hub in it sees it. */
export class Installation {
  readonly management: Connection;
  readonly namespace: string;
  /** That of the settings for which this replica was deployed. */
  readonly revision: string;
  readonly #secrets: Informer<Secret>;
  readonly #configMaps: Informer<ConfigMap>;
  readonly #services: Informer<Service>;

  constructor(management: Connection, namespace: string, revision: string) {
    this.management = management;
    this.revision = revision;
    this.namespace = namespace;
    this.#secrets = management.informer(Secret, { namespace });
    this.#configMaps = management.informer(ConfigMap, { namespace });
    this.#services = management.informer(Service, { namespace });
  }

  settings(): Settings {
    const stored = this.configMap(CONFIG_MAPS.settings);
    if (stored) return settingsIn(stored);
    throw new Error(
      `The ConfigMap ${this.namespace}/${CONFIG_MAPS.settings} is missing; run "fleetkeel init" as before`,
    );
  }

  /** False in a replica that a rollout is about to replace. */
  isLatest(): boolean {
    return revisionOf(this.settings()) === this.revision;
  }

  configMap(name: string): ConfigMap | undefined {
    return this.#configMaps.get({ namespace: this.namespace, name });
  }

  secret(name: string): Secret | undefined {
    return this.#secrets.get({ namespace: this.namespace, name });
  }

  service(name: string): Service | undefined {
    return this.#services.get({ namespace: this.namespace, name });
  }

  services(): Service[] {
    return this.#services.list();
  }

  /** Reconciles now, and after every change in the namespace. Gives a way to ask for once more. */
  follow(scope: Scope, name: string, reconcile: (context: LoopContext) => Promise<void>): () => void {
    const caches = [this.#secrets, this.#configMaps, this.#services];
    const loop = startLoop(scope, {
      name,
      waitFor: caches,
      reconcile: (_key, context) => reconcile(context),
    });
    const again = (): void => loop.enqueue(this.namespace);
    for (const cache of caches) cache.subscribe(scope, again);
    again();
    return again;
  }
}
