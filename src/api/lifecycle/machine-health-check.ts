import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { rule } from '../fields.ts';
import * as fields from './fields.ts';
import { CORE_GROUP } from './keys.ts';

const unhealthy = z.object({
  type: z.string().min(1),
  status: z.string().min(1),
  timeoutSeconds: fields.count,
});

const ownCondition = z
  .string()
  .max(316)
  .meta(
    rule(
      "!(self in ['Ready', 'Available', 'HealthCheckSucceeded', 'OwnerRemediated'])",
      "cannot be a condition that follows from the check's own verdict",
    ),
  );

/** Finds unhealthy Machines, for their owners to replace. */
export const MachineHealthCheck = defineKind({
  group: CORE_GROUP,
  version: 'v1beta2',
  kind: 'MachineHealthCheck',
  plural: 'machinehealthchecks',
  shortNames: ['mhc', 'mhcs'],
  categories: fields.CATEGORIES,
  description: 'Finds unhealthy Machines, for their owners to replace.',
  spec: z.object({
    clusterName: fields.clusterName,
    selector: fields.selector,
    checks: z
      .object({
        nodeStartupTimeoutSeconds: fields.count
          .describe('By default 600. At 0 there is no limit.')
          .optional(),
        unhealthyNodeConditions: z.array(unhealthy).max(100).optional(),
        unhealthyMachineConditions: z
          .array(unhealthy.extend({ type: ownCondition, status: z.enum(['True', 'False', 'Unknown']) }))
          .max(100)
          .optional(),
      })
      .optional(),
    remediation: z
      .object({
        triggerIf: z
          .object({
            unhealthyLessThanOrEqualTo: fields.intOrPercent
              .describe('By default 100%. A percentage is rounded down.')
              .optional(),
            unhealthyInRange: z
              .string()
              .max(32)
              .regex(/^\[[0-9]+-[0-9]+\]$/)
              .describe('Such as [1-3]. It wins over the other field.')
              .optional(),
          })
          .optional(),
        templateRef: z
          .object({ apiVersion: z.string(), kind: z.string(), name: z.string() })
          .describe(
            "For each unhealthy Machine, an object is made from this template, and the Machine's owner does nothing.",
          )
          .optional(),
      })
      .optional(),
  }),
  status: z.object({
    ...fields.commonStatus,
    expectedMachines: fields.count.optional(),
    currentHealthy: fields.count.optional(),
    remediationsAllowed: fields.count.optional(),
    targets: z.array(z.string()).optional(),
    deprecated: fields.deprecatedStatus(),
  }),
  columns: [
    fields.CLUSTER_COLUMN,
    { name: 'Replicas', type: 'integer', jsonPath: '.status.expectedMachines' },
    { name: 'Healthy', type: 'integer', jsonPath: '.status.currentHealthy' },
  ],
});
export type MachineHealthCheck = ObjectOf<typeof MachineHealthCheck>;
