import type { Cluster } from '../api/cluster/cluster.ts';
import { isBeingDeleted } from '../kube/object.ts';

/** Another record of the same cluster that came first. Two joins at once can both pass the check that precedes them. */
export function earlierTwin(cluster: Cluster, all: Cluster[]): Cluster | undefined {
  const { id } = cluster.spec;
  return all.find(
    (other) => id && other.spec.id === id && !isBeingDeleted(other) && seniority(other) < seniority(cluster),
  );
}

function seniority({ metadata }: Cluster): string {
  return `${metadata.creationTimestamp} ${metadata.name}`;
}
