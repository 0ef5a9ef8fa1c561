import type { Cluster } from '../api/cluster/cluster.ts';
import type { OverridePolicy } from '../api/policy/override-policy.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Work } from '../api/work/work.ts';
import type { RemovalGate } from '../delivery/removal-gate.ts';
import type { Clock } from '../kube/clock.ts';
import type { Namespace } from '../kube/kinds.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Informer } from '../runtime/informer.ts';
import type { Priority } from '../runtime/queue.ts';
import type { Index } from '../runtime/store.ts';
import type { Bindings } from './bindings.ts';
import type { LostWorks } from './lost-works.ts';
import type { OverrideFailure } from './overrides/override.ts';
import type { Sources } from './sources.ts';
import type { TeardownGuard } from './teardown.ts';
import type { UnhealthyCopies } from './unhealthy.ts';

/** What dispatch reads and writes. */
export interface Dispatcher {
  fleet: Connection;
  clock: Clock;
  sources: Sources;
  bindings: Bindings;
  gate: RemovalGate;
  policies: Informer<Policy>;
  clusterPolicies: Informer<Policy>;
  overrides: Informer<OverridePolicy>;
  clusterOverrides: Informer<OverridePolicy>;
  clusters: Informer<Cluster>;
  namespaces: Informer<Namespace>;
  works: Informer<Work>;
  worksOf: Index<Work>;
  lostWorks: LostWorks;
  teardowns: TeardownGuard;
  /** Of the last plan of each template. One that is not here has not been planned yet. */
  overrideFailures: Map<string, readonly OverrideFailure[]>;
  unhealthy: UnhealthyCopies;
  /** The resourceVersion of each propagation policy's last change but for its status, by its key. */
  policyEdits: Map<string, string>;
  /** The templates that wait for something on a member: room, readiness, or another template's leaving. */
  unsettled: Set<string>;
  enqueue: (identities: Iterable<string>, priority: Priority) => void;
  enqueueAfter: (identity: string, milliseconds: number) => void;
}
