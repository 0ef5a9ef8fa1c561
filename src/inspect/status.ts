import { Cluster, ClusterResourceBinding, ResourceBinding, Work } from '../api/index.ts';
import type { Client } from '../kube/client.ts';
import { withoutManagedFields } from '../runtime/informer.ts';
import { summariseMember, type MemberSummary } from './members.ts';
import { summariseWorkloads, type WorkloadSummary } from './workloads.ts';

export interface FleetStatus {
  members: MemberSummary[];
  workloads: WorkloadSummary[];
}

/** The fleet as the hub last recorded it. It asks no member, so a dead one cannot slow it. */
export async function readStatus(fleet: Client, namespace?: string): Promise<FleetStatus> {
  const [clusters, bindings, clusterBindings, works] = await Promise.all([
    fleet.list(Cluster),
    fleet.list(ResourceBinding, { namespace, transform: withoutManagedFields }),
    fleet.list(ClusterResourceBinding, { transform: withoutManagedFields }),
    fleet.list(Work, { transform: withoutManagedFields }),
  ]);
  const members = clusters.items.map(summariseMember);
  const ready = new Set(members.filter((member) => member.ready).map(({ name }) => name));
  const workloads = summariseWorkloads([...bindings.items, ...clusterBindings.items], works.items, ready);
  return {
    members,
    workloads: workloads.filter((workload) => namespace === undefined || workload.namespace === namespace),
  };
}
