import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn } from '../fields.ts';
import * as fields from './fields.ts';
import { CORE_GROUP } from './keys.ts';
import { machineSetSpec } from './machine-set.ts';
import { SAME_CLUSTER } from './machine.ts';

const strategy = z.object({
  type: z.enum(['RollingUpdate', 'OnDelete']),
  rollingUpdate: z
    .object({
      maxSurge: fields.intOrPercent.describe('By default 1. A percentage is rounded up.').optional(),
      maxUnavailable: fields.intOrPercent.describe('By default 0. A percentage is rounded down.').optional(),
    })
    .optional(),
});

/** Machines that are replaced when their template changes. */
export const MachineDeployment = defineKind({
  group: CORE_GROUP,
  version: 'v1beta2',
  kind: 'MachineDeployment',
  plural: 'machinedeployments',
  shortNames: ['md'],
  categories: fields.CATEGORIES,
  description:
    'Machines that are replaced when their version, bootstrap, infrastructure or failure domain changes.',
  spec: machineSetSpec
    .extend({
      paused: z.boolean().describe('Holds a rollout. Scaling goes on.').optional(),
      rollout: z
        .object({
          after: fields.time
            .describe('From then on, Machines of an earlier MachineSet are replaced.')
            .optional(),
          strategy: strategy.describe('By default RollingUpdate.').optional(),
        })
        .optional(),
      remediation: z
        .object({
          maxInFlight: fields.intOrPercent
            .describe('How many unhealthy Machines are replaced at a time. By default all.')
            .optional(),
        })
        .optional(),
    })
    .meta(SAME_CLUSTER),
  status: z.object({
    ...fields.commonStatus,
    ...fields.replicaCounts,
    selector: z.string().optional(),
    phase: z.enum(['ScalingUp', 'ScalingDown', 'Running', 'Failed', 'Unknown']).optional(),
    deprecated: fields.deprecatedStatus({
      updatedReplicas: fields.count.optional(),
      readyReplicas: fields.count.optional(),
      availableReplicas: fields.count.optional(),
      unavailableReplicas: fields.count.optional(),
    }),
  }),
  scale: fields.SCALE,
  columns: [
    fields.CLUSTER_COLUMN,
    conditionColumn('Available'),
    ...fields.REPLICA_COLUMNS,
    fields.PHASE_COLUMN,
    fields.versionColumn('.spec.template.spec.version'),
  ],
});
export type MachineDeployment = ObjectOf<typeof MachineDeployment>;
