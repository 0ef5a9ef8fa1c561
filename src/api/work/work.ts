import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { ATOMIC, conditionColumn, freeForm, health } from '../fields.ts';

const manifestStatus = z.object({
  identifier: z.object({
    ordinal: z.int(),
    group: z.string().optional(),
    version: z.string(),
    kind: z.string(),
    resource: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
  }),
  health: health.optional(),
  status: freeForm.optional(),
});

/** Objects that one member should have. It lives in the namespace `karmada-es-<member>`. */
export const Work = defineKind({
  group: 'work.karmada.io',
  version: 'v1alpha1',
  kind: 'Work',
  plural: 'works',
  shortNames: ['wk'],
  description: 'Objects that one member should have. It lives in the namespace karmada-es-<member>.',
  spec: z
    .object({
      workload: z
        .object({ manifests: z.array(freeForm).describe('Whole objects, applied in order.').optional() })
        .optional(),
      suspendDispatching: z.boolean().describe('Stops updates and repair, but not deletion.').optional(),
      preserveResourcesOnDeletion: z
        .boolean()
        .describe('Leaves the copies running when the Work goes.')
        .optional(),
    })
    .meta(ATOMIC),
  status: z
    .object({
      conditions: conditionsSchema,
      manifestStatuses: z
        .array(manifestStatus)
        .describe("Each copy's health, and its status on the member.")
        .optional(),
    })
    .meta(ATOMIC),
  columns: [
    { name: 'Workload-Kind', type: 'string', jsonPath: '.spec.workload.manifests[*].kind' },
    conditionColumn('Applied'),
  ],
});

export type Work = ObjectOf<typeof Work>;
export type ManifestStatus = z.infer<typeof manifestStatus>;
export type Health = z.infer<typeof health>;
