import type { Cluster } from '../../api/cluster/cluster.ts';
import type { Failover } from '../../api/policy/failover.ts';
import type { Placement } from '../../api/policy/placement.ts';
import type { Target } from '../../api/work/binding.ts';
import type { Kind, KubeObject } from '../../kube/object.ts';
import type { Amounts } from '../../kube/resources.ts';

/** One template to be placed, and all that bears on where. */
export interface Request {
  /** The template's identity, which breaks ties. */
  identity: string;
  kind: Kind<KubeObject>;
  /** Undefined for a kind that has none. */
  replicas: number | undefined;
  /** What one replica needs. */
  requests: Amounts;
  placement: Placement;
  failover?: Failover | undefined;
  members: Cluster[];
  /** The members to which the kind's CRD is being dispatched, and which so count as serving it. */
  gettingKind?: ReadonlySet<string> | undefined;
  previous: Target[];
  /** The group of `clusterAffinities` that the previous targets came from. */
  affinityName?: string | undefined;
  /**
   * What has changed since the previous targets were chosen. If only the `fleet` has, nothing moves that need not.
   * An `edit` of the rules or the count applies the weights anew, and `rebalance` forgets the previous targets.
   */
  occasion: 'fleet' | 'edit' | 'rebalance';
  /** Previous targets that have no static weight and keep their replicas all the same, until the next edit. */
  refuges?: readonly string[];
  /** Previous targets whose share is not to change, because they could not act on that. */
  fixed?: readonly string[];
  /** A member whose share falls to zero stays a target. */
  keepsEmptyShares?: boolean;
  now: number;
}

export type Strategy = 'Duplicated' | 'StaticWeight' | 'DynamicWeight' | 'Aggregated';

export function strategyOf({ replicaScheduling }: Placement): Strategy {
  if (replicaScheduling?.replicaSchedulingType !== 'Divided') return 'Duplicated';
  if (replicaScheduling.replicaDivisionPreference === 'Aggregated') return 'Aggregated';
  return replicaScheduling.weightPreference?.dynamicWeight ? 'DynamicWeight' : 'StaticWeight';
}

export function isDivided(placement: Placement): boolean {
  return strategyOf(placement) !== 'Duplicated';
}

/** As upstream, static weights decide alone which members get replicas. An empty `weightPreference` gives none. */
export function weightsOverruleSpread(placement: Placement): boolean {
  const preference = placement.replicaScheduling?.weightPreference;
  return (
    strategyOf(placement) === 'StaticWeight' && (!preference || Boolean(preference.staticWeightList?.length))
  );
}

export function totalOf(targets: readonly { replicas?: number | undefined }[]): number {
  return targets.reduce((sum, { replicas = 0 }) => sum + replicas, 0);
}

/** Why a template cannot be placed. */
export interface Misfit {
  reason: 'NoClusterFit' | 'Unschedulable';
  message: string;
}
