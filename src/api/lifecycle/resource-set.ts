import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, rule } from '../fields.ts';
import * as fields from './fields.ts';

const GROUP = 'addons.cluster.x-k8s.io';

const resource = z.object({ kind: z.enum(['Secret', 'ConfigMap']), name: z.string().min(1) });

/** Manifests for the clusters of its namespace, such as their network plugin. */
export const ClusterResourceSet = defineKind({
  group: GROUP,
  version: 'v1beta2',
  kind: 'ClusterResourceSet',
  plural: 'clusterresourcesets',
  categories: fields.CATEGORIES,
  description:
    'Manifests for the clusters of its namespace, such as their network plugin. It deletes nothing on them.',
  spec: z.object({
    clusterSelector: fields.selector.describe('An empty one selects nothing.'),
    resources: z.array(resource).max(100).describe('Each value in them holds manifests.'),
    strategy: z
      .enum(['ApplyOnce', 'Reconcile'])
      .meta(rule('self == oldSelf', 'strategy cannot change'))
      .describe('Reconcile applies a resource again when it changes.')
      .default('ApplyOnce'),
  }),
  status: z.object({ ...fields.commonStatus, deprecated: fields.deprecatedStatus() }),
  columns: [conditionColumn('ResourcesApplied')],
});
export type ClusterResourceSet = ObjectOf<typeof ClusterResourceSet>;

/** What ClusterResourceSets have applied to one cluster. */
export const ClusterResourceSetBinding = defineKind({
  group: GROUP,
  version: 'v1beta2',
  kind: 'ClusterResourceSetBinding',
  plural: 'clusterresourcesetbindings',
  categories: fields.CATEGORIES,
  description: 'What ClusterResourceSets have applied to the cluster of the same name. The hub writes it.',
  spec: z.object({
    clusterName: z.string(),
    bindings: z
      .array(
        z.object({
          clusterResourceSetName: z.string(),
          resources: z
            .array(
              resource.extend({
                applied: z.boolean(),
                hash: z.string().optional(),
                lastAppliedTime: fields.time.optional(),
              }),
            )
            .optional(),
        }),
      )
      .optional(),
  }),
});
export type ClusterResourceSetBinding = ObjectOf<typeof ClusterResourceSetBinding>;
