import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import * as fields from './fields.ts';
import { CORE_GROUP } from './keys.ts';
import { initialization, machineTemplate, SAME_CLUSTER } from './machine.ts';

const text = z.string().optional();
const nodeReference = z.object({
  apiVersion: text,
  kind: text,
  name: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  fieldPath: text,
});

/** Machines that a cloud scales and replaces as a group. */
export const MachinePool = defineKind({
  group: CORE_GROUP,
  version: 'v1beta2',
  kind: 'MachinePool',
  plural: 'machinepools',
  shortNames: ['mp'],
  categories: fields.CATEGORIES,
  description:
    'Machines that a cloud scales and replaces as a group. Its template names objects, not templates.',
  spec: z
    .object({
      clusterName: fields.clusterName,
      replicas: fields.count.describe("By default the autoscaler's minimum, or 1.").optional(),
      template: machineTemplate,
      providerIDList: z.array(z.string()).describe('Copied from the infrastructure object.').optional(),
      failureDomains: z.array(z.string()).describe('For the provider to read.').optional(),
    })
    .meta(SAME_CLUSTER),
  status: z.object({
    ...fields.commonStatus,
    ...fields.replicaCounts,
    phase: z
      .enum([
        'Pending',
        'Provisioning',
        'Provisioned',
        'Running',
        'ScalingUp',
        'ScalingDown',
        'Scaling',
        'Deleting',
        'Failed',
        'Unknown',
      ])
      .optional(),
    initialization: initialization.optional(),
    nodeRefs: z.array(nodeReference).optional(),
    deprecated: fields.deprecatedStatus({
      ...fields.FAILURE,
      readyReplicas: fields.count.optional(),
      availableReplicas: fields.count.optional(),
      unavailableReplicas: fields.count.optional(),
    }),
  }),
  scale: { ...fields.SCALE, labelSelectorPath: undefined },
  columns: [
    fields.CLUSTER_COLUMN,
    ...fields.REPLICA_COLUMNS,
    fields.PHASE_COLUMN,
    fields.versionColumn('.spec.template.spec.version'),
  ],
});
export type MachinePool = ObjectOf<typeof MachinePool>;
