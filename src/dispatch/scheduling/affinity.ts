import type { Cluster } from '../../api/cluster/cluster.ts';
import type { ClusterAffinity } from '../../api/policy/placement.ts';
import { matchesLabels } from '../../kube/selectors.ts';

export type FieldRequirement = NonNullable<
  NonNullable<ClusterAffinity['fieldSelector']>['matchExpressions']
>[number];

/** Whether a member meets everything that an affinity asks. */
export function matchesAffinity(affinity: ClusterAffinity, cluster: Cluster): boolean {
  const { clusterNames = [], exclude = [], labelSelector = {}, fieldSelector } = affinity;
  const { name, labels } = cluster.metadata;
  return (
    !exclude.includes(name) &&
    (clusterNames.length === 0 || clusterNames.includes(name)) &&
    matchesLabels(labelSelector, labels) &&
    (fieldSelector?.matchExpressions ?? []).every((requirement) => meets(requirement, cluster))
  );
}

/** A member in several zones is `In` a list if any of them is. */
export function meets({ key, operator, values }: FieldRequirement, cluster: Cluster): boolean {
  return fieldOf(cluster, key).some((value) => values.includes(value)) === (operator === 'In');
}

export function fieldOf({ spec }: Cluster, key: FieldRequirement['key']): string[] {
  return key === 'zone' && spec.zones?.length ? spec.zones : [spec[key] ?? []].flat();
}
