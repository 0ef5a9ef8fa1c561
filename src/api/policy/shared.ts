import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { conditionColumn, labelSelector } from '../fields.ts';

export const resourceSelector = z.object({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/),
  kind: z.string().regex(/^[A-Za-z][A-Za-z0-9-]*$/),
  namespace: z.string().describe('A namespaced policy may name only its own.').optional(),
  name: z.string().describe('With a name, labelSelector is not looked at.').optional(),
  labelSelector: labelSelector.describe('With neither this nor a name, every object of the kind.').optional(),
});

export type ResourceSelector = z.infer<typeof resourceSelector>;

/** What every kind of policy has. The condition is not called Ready, which Helm and Flux would wait for. */
export const policyKind = {
  group: 'policy.karmada.io',
  version: 'v1alpha1',
  status: z.object({
    matchedTemplates: z
      .int()
      .describe('How many templates it selects, whether or not it has them.')
      .optional(),
    editedAt: z.string().describe('For a Lazy policy, the resourceVersion of its last edit.').optional(),
    conditions: conditionsSchema,
  }),
  columns: [
    { name: 'Matched', type: 'integer' as const, jsonPath: '.status.matchedTemplates' },
    conditionColumn('Valid'),
  ],
};
