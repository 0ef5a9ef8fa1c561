import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, freeForm, refused } from '../fields.ts';
import * as fields from './fields.ts';
import { CORE_GROUP } from './keys.ts';

const ranges = z.object({ cidrBlocks: z.array(z.string()) });
const machineCounts = z.object({
  desiredReplicas: fields.count.optional(),
  ...fields.replicaCounts,
  upgradePlan: z.array(z.object({ version: z.string() })).optional(),
});

/** A Kubernetes cluster that is created and managed from here. */
export const Cluster = defineKind({
  group: CORE_GROUP,
  version: 'v1beta2',
  kind: 'Cluster',
  plural: 'clusters',
  shortNames: ['cl'],
  categories: fields.CATEGORIES,
  description: 'A Kubernetes cluster. Deleting it deletes its machines and its infrastructure.',
  rules: [
    { rule: 'size(self.metadata.name) <= 63', message: 'the name of a Cluster has at most 63 characters' },
  ],
  spec: z.object({
    paused: z
      .boolean()
      .describe('Stops every controller from acting on it, also on its deletion.')
      .optional(),
    clusterNetwork: z
      .object({
        apiServerPort: z.int().min(1).max(65_535).optional(),
        services: ranges.optional(),
        pods: ranges.optional(),
        serviceDomain: z.string().optional(),
      })
      .optional(),
    controlPlaneEndpoint: fields.endpoint.describe('Taken from a provider unless it is set.').optional(),
    controlPlaneRef: fields.reference.optional(),
    infrastructureRef: fields.reference.optional(),
    availabilityGates: fields.gates.describe('More conditions on which Available depends.').optional(),
    topology: refused('spec.topology (ClusterClass)', freeForm),
  }),
  status: z.object({
    ...fields.commonStatus,
    phase: z.enum(['Pending', 'Provisioning', 'Provisioned', 'Deleting', 'Failed', 'Unknown']).optional(),
    initialization: z
      .object({
        infrastructureProvisioned: z.boolean().optional(),
        controlPlaneInitialized: z.boolean().optional(),
      })
      .optional(),
    controlPlane: machineCounts.optional(),
    workers: machineCounts.optional(),
    failureDomains: z
      .array(
        z.object({
          name: z.string(),
          controlPlane: z.boolean().optional(),
          attributes: fields.stringMap.optional(),
        }),
      )
      .optional(),
    deprecated: fields.deprecatedStatus(fields.FAILURE),
  }),
  columns: [
    conditionColumn('Available'),
    { name: 'Control plane', type: 'integer', jsonPath: '.status.controlPlane.availableReplicas' },
    { name: 'Workers', type: 'integer', jsonPath: '.status.workers.availableReplicas' },
    fields.PHASE_COLUMN,
  ],
});
export type Cluster = ObjectOf<typeof Cluster>;
export type FailureDomain = NonNullable<NonNullable<Cluster['status']>['failureDomains']>[number];
