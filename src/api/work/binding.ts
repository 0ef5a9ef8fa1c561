import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import {
  ATOMIC,
  conditionColumn,
  conflictResolution,
  freeForm,
  health,
  refused,
  refusedFlag,
  refusedList,
  suspension,
} from '../fields.ts';

const target = z.object({ name: z.string(), replicas: z.int().optional() });

const memberStatus = z.object({
  clusterName: z.string(),
  applied: z.boolean().optional(),
  appliedMessage: z.string().optional(),
  health: health.optional(),
  status: freeForm.optional(),
});

const shared = {
  group: 'work.karmada.io',
  version: 'v1alpha2',
  description:
    'Where one template was placed, and how it fares there. The hub writes it; edit the policy instead.',
  spec: z
    .object({
      resource: z.object({
        apiVersion: z.string(),
        kind: z.string(),
        namespace: z.string().optional(),
        name: z.string(),
        uid: z.string().optional(),
        resourceVersion: refused('resource.resourceVersion', z.string()),
      }),
      replicas: z.int().optional(),
      clusters: z.array(target.extend({ components: refusedList('clusters[].components') })).optional(),
      placement: freeForm.describe("A copy of the policy's.").optional(),
      conflictResolution,
      preserveResourcesOnDeletion: z.boolean().optional(),
      components: refusedList('components'),
      failover: refused('failover', freeForm),
      gracefulEvictionTasks: refusedList('gracefulEvictionTasks'),
      propagateDeps: refusedFlag('propagateDeps'),
      replicaRequirements: refused('replicaRequirements', freeForm),
      requiredBy: refusedList('requiredBy'),
      rescheduleTriggeredAt: refused('rescheduleTriggeredAt', z.string()),
      schedulePriority: refused('schedulePriority', freeForm),
      schedulerName: refused('schedulerName', z.string()),
      suspension: suspension.extend({ scheduling: refusedFlag('suspension.scheduling') }).optional(),
      workloadAffinityGroups: refused('workloadAffinityGroups', freeForm),
    })
    .meta(ATOMIC),
  status: z
    .object({
      conditions: conditionsSchema,
      schedulerObservedGeneration: z.int().optional(),
      aggregatedStatus: z.array(memberStatus).optional(),
    })
    .meta(ATOMIC),
  columns: [conditionColumn('Scheduled'), conditionColumn('FullyApplied')],
};

/** Where one namespaced template was placed, and how it fares there. */
export const ResourceBinding = defineKind({
  ...shared,
  kind: 'ResourceBinding',
  plural: 'resourcebindings',
  shortNames: ['rb'],
});

/** As `ResourceBinding`, for a cluster-scoped template. */
export const ClusterResourceBinding = defineKind({
  ...shared,
  kind: 'ClusterResourceBinding',
  plural: 'clusterresourcebindings',
  scope: 'Cluster',
  shortNames: ['crb'],
});

export type ResourceBinding = ObjectOf<typeof ResourceBinding>;
export type ClusterResourceBinding = ObjectOf<typeof ClusterResourceBinding>;
export type Binding = ResourceBinding;
export type Target = z.infer<typeof target>;
export type MemberStatus = z.infer<typeof memberStatus>;
