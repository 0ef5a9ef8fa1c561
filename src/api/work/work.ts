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
  heldUntil: z
    .string()
    .describe("The copy's annotation fleetkeel.io/hold-until, while that is in force.")
    .optional(),
});

const failure = z.enum(['Denied', 'Invalid', 'NotOurs', 'UnknownKind', 'MissingNamespace', 'Other']);

const repair = z.object({
  time: z.string(),
  fields: z
    .array(z.string())
    .describe('What was put back. None if the whole copy had been deleted.')
    .optional(),
  managers: z
    .array(z.string())
    .describe('The field managers that had changed it, where that is known.')
    .optional(),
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
      failure: failure.describe('What sort of failure the condition Applied reports first.').optional(),
      lastRepair: repair.describe('When a copy was last found changed on the member.').optional(),
    })
    .meta(ATOMIC),
  columns: [
    { name: 'Workload-Kind', type: 'string', jsonPath: '.spec.workload.manifests[*].kind' },
    conditionColumn('Applied'),
  ],
});

export type Work = ObjectOf<typeof Work>;
export type ManifestStatus = z.infer<typeof manifestStatus>;
export type FailureKind = z.infer<typeof failure>;
export type Repair = z.infer<typeof repair>;
export type Health = z.infer<typeof health>;
