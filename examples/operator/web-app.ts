import { conditionsSchema, defineKind, z, type ObjectOf } from 'fleetkeel/runtime';

/** One definition gives the CRD, which the API server enforces, and the type below. */
export const WebApp = defineKind({
  group: 'example.com',
  version: 'v1',
  kind: 'WebApp',
  plural: 'webapps',
  spec: z.object({
    image: z.string().min(1),
    replicas: z.int().min(0).max(100).default(1),
  }),
  status: z.object({ availableReplicas: z.int().optional(), conditions: conditionsSchema }),
  // The name becomes a label's value.
  rules: [{ rule: 'size(self.metadata.name) <= 63', message: 'the name must have at most 63 characters' }],
  columns: [
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Available', type: 'integer', jsonPath: '.status.availableReplicas' },
  ],
});

export type WebApp = ObjectOf<typeof WebApp>;
