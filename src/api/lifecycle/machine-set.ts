import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import * as fields from './fields.ts';
import { CORE_GROUP } from './keys.ts';
import { machineTemplate, SAME_CLUSTER } from './machine.ts';

export const machineSetSpec = z.object({
  clusterName: fields.clusterName,
  replicas: fields.count.describe("By default the autoscaler's minimum, or 1.").optional(),
  selector: fields.selector,
  template: machineTemplate,
  machineNaming: fields.machineNaming('machineSet').optional(),
  deletion: z
    .object({
      order: z
        .enum(['Random', 'Newest', 'Oldest'])
        .describe('Which healthy Machine goes first in a scale-down. By default Random.')
        .optional(),
    })
    .optional(),
});

/** A number of Machines that are alike. */
export const MachineSet = defineKind({
  group: CORE_GROUP,
  version: 'v1beta2',
  kind: 'MachineSet',
  plural: 'machinesets',
  shortNames: ['ms'],
  categories: fields.CATEGORIES,
  description: 'A number of Machines that are alike. A MachineDeployment makes one for each revision.',
  spec: machineSetSpec.meta(SAME_CLUSTER),
  status: z.object({
    ...fields.commonStatus,
    ...fields.replicaCounts,
    selector: z.string().optional(),
    deprecated: fields.deprecatedStatus({
      ...fields.FAILURE,
      fullyLabeledReplicas: fields.count.optional(),
      readyReplicas: fields.count.optional(),
      availableReplicas: fields.count.optional(),
    }),
  }),
  scale: fields.SCALE,
  columns: [
    fields.CLUSTER_COLUMN,
    ...fields.REPLICA_COLUMNS,
    fields.versionColumn('.spec.template.spec.version'),
  ],
});
export type MachineSet = ObjectOf<typeof MachineSet>;
