import type { Cluster } from '../../api/cluster/cluster.ts';
import type { Placement, SpreadConstraint } from '../../api/policy/placement.ts';

export interface Bounds {
  min: number;
  max: number;
}

/** A way to group members, and how many of its groups to use. */
export interface Topology extends Bounds {
  field: 'region' | 'zone' | 'provider' | undefined;
  label: string | undefined;
}

/** The spread constraints other than that on the number of members. */
export function topologiesOf({ spreadConstraints = [] }: Placement): Topology[] {
  return spreadConstraints
    .filter((constraint) => !countsMembers(constraint))
    .map((constraint) => ({
      field: constraint.spreadByField === 'cluster' ? undefined : constraint.spreadByField,
      label: constraint.spreadByLabel || undefined,
      ...boundsOf(constraint),
    }));
}

export function memberBounds({ spreadConstraints = [] }: Placement): Bounds {
  const all = [{}, ...spreadConstraints.filter(countsMembers)].map(boundsOf);
  return { min: Math.max(...all.map(({ min }) => min)), max: Math.min(...all.map(({ max }) => max)) };
}

/** A member is in at most one group, but for zones, of which it may span several. */
export function groupsOf({ metadata: { labels = {} }, spec }: Cluster, { field, label }: Topology): string[] {
  if (field === 'zone' && spec.zones?.length) return spec.zones;
  const value = field ? spec[field] : label && Object.hasOwn(labels, label) && labels[label];
  return value ? [value] : [];
}

function countsMembers({ spreadByField = 'cluster', spreadByLabel }: SpreadConstraint): boolean {
  return spreadByField === 'cluster' && !spreadByLabel;
}

function boundsOf({ minGroups, maxGroups }: SpreadConstraint): Bounds {
  return { min: minGroups || 1, max: maxGroups || Infinity };
}
