import { z } from 'zod';

/** A CEL rule that the API server enforces on this field. */
export function rule(expression: string, message: string): Record<string, unknown> {
  return rules([expression, message]);
}

export function rules(...all: [expression: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': all.map(([expression, message]) => ({ rule: expression, message })) };
}

/** Kept whole in `managedFields`, which makes every write of the object smaller. */
export const ATOMIC = { 'x-kubernetes-map-type': 'atomic' };

export const freeForm = z.looseObject({});

/**
 * An upstream field that Fleetkeel does not act on. It stays in the schema so that it is refused by name
 * and never dropped in silence. `unless` admits the values that ask for nothing.
 */
export function refused<T extends z.ZodType>(name: string, schema: T, unless = 'false'): z.ZodOptional<T> {
  return schema.meta(rule(unless, `${name} is not supported by Fleetkeel yet`)).optional();
}

export function refusedList(name: string): z.ZodOptional<z.ZodArray<z.ZodType>> {
  return refused(name, z.array(freeForm), 'size(self) == 0');
}

export function refusedFlag(name: string): z.ZodOptional<z.ZodBoolean> {
  return refused(name, z.boolean(), '!self');
}

export const labelSelector = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z
        .object({
          key: z.string(),
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(z.string()).optional(),
        })
        .meta(
          rule(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            'In and NotIn need values; Exists and DoesNotExist take none',
          ),
        ),
    )
    .max(100)
    .optional(),
});

export const conflictResolution = z.enum(['Abort', 'Overwrite']).default('Abort');

export const suspension = z
  .object({
    dispatching: z.boolean().describe('On every member.').optional(),
    dispatchingOnClusters: z.object({ clusterNames: z.array(z.string()).optional() }).optional(),
  })
  .describe('Stops updates and repair, on every member or on those named. Removals go on.');

export const health = z.enum(['Healthy', 'Unhealthy', 'Unknown']);

/** A column of `kubectl get` that shows a condition's status. */
export function conditionColumn(type: string): { name: string; type: 'string'; jsonPath: string } {
  return { name: type, type: 'string', jsonPath: `.status.conditions[?(@.type=="${type}")].status` };
}
