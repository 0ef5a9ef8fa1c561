import type { Cluster } from '../api/cluster/cluster.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Work } from '../api/work/work.ts';
import type { RemovalGate } from '../delivery/removal-gate.ts';
import type { Clock } from '../kube/clock.ts';
import type { Namespace } from '../kube/kinds.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Informer } from '../runtime/informer.ts';
import type { Index } from '../runtime/store.ts';
import type { Bindings } from './bindings.ts';
import type { LostWorks } from './lost-works.ts';
import type { Sources } from './sources.ts';

/** What dispatch reads and writes. */
export interface Dispatcher {
  fleet: Connection;
  clock: Clock;
  sources: Sources;
  bindings: Bindings;
  gate: RemovalGate;
  policies: Informer<Policy>;
  clusterPolicies: Informer<Policy>;
  clusters: Informer<Cluster>;
  namespaces: Informer<Namespace>;
  works: Informer<Work>;
  worksOf: Index<Work>;
  lostWorks: LostWorks;
  /** Since when each template has been due to pass from one policy to another. */
  handOvers: Map<string, number>;
}
