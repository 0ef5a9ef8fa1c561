import { Cluster } from '../api/lifecycle/cluster.ts';
import type { Client } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import type { ClusterConfig } from '../kube/config.ts';
import type { Kind, KubeObject } from '../kube/object.ts';
import { Connection } from '../runtime/connection.ts';
import type { Informer } from '../runtime/informer.ts';
import type { Scope } from '../runtime/scope.ts';
import { Externals } from './externals.ts';
import { Workloads } from './workloads.ts';

/** What the controllers of all providers in one process share. It lasts until its scope stops. */
export class Lifecycle {
  readonly scope: Scope;
  readonly clock: Clock;
  readonly management: Connection;
  readonly client: Client;
  /** The only one to act in, if there is such a limit. */
  readonly namespace: string | undefined;
  readonly clusters: Informer<Cluster>;
  readonly externals: Externals;
  readonly workloads: Workloads;

  constructor(scope: Scope, config: ClusterConfig, namespace?: string) {
    this.scope = scope;
    this.clock = scope.services.clock;
    // A restart mends neither the management API nor a provider's CRD.
    this.management = new Connection(scope, config, { critical: false });
    this.client = this.management.client;
    this.namespace = namespace;
    this.clusters = this.informer(Cluster);
    this.externals = new Externals(scope, this.management, namespace);
    this.workloads = new Workloads(scope, this.management, namespace);
  }

  informer<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    return this.management.informer(kind, { namespace: this.namespace });
  }
}
