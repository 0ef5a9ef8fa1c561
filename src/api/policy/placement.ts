import { z } from 'zod';
import { freeForm, labelSelector, refused, refusedList, rule } from '../fields.ts';

export const clusterAffinity = z
  .object({
    clusterNames: z.array(z.string()).optional(),
    exclude: z.array(z.string()).optional(),
    labelSelector: labelSelector.optional(),
    fieldSelector: z
      .object({
        matchExpressions: z
          .array(
            z.object({
              key: z.enum(['provider', 'region', 'zone']),
              operator: z.enum(['In', 'NotIn']),
              values: z.array(z.string()).min(1),
            }),
          )
          .optional(),
      })
      .optional(),
  })
  .describe('Members that meet everything given here. An empty one matches every member.');

const replicaScheduling = z
  .object({
    replicaSchedulingType: z.enum(['Duplicated', 'Divided']).default('Divided'),
    replicaDivisionPreference: z
      .enum(['Aggregated', 'Weighted'])
      .meta(
        rule("self == 'Weighted'", 'replicaDivisionPreference Aggregated is not supported by Fleetkeel yet'),
      )
      .optional(),
    weightPreference: z
      .object({
        staticWeightList: z
          .array(z.object({ targetCluster: clusterAffinity, weight: z.int().min(1) }))
          .max(1000)
          .optional(),
        dynamicWeight: refused('dynamicWeight', z.string()),
      })
      .optional(),
  })
  .describe('Without it, every member runs all the replicas.');

export const placement = z.object({
  clusterAffinity: clusterAffinity.optional(),
  replicaScheduling: replicaScheduling.optional(),
  clusterAffinities: refusedList('clusterAffinities'),
  clusterTolerations: refusedList('clusterTolerations'),
  spreadConstraints: refusedList('spreadConstraints'),
  workloadAffinity: refused('workloadAffinity', freeForm),
});

export type ClusterAffinity = z.infer<typeof clusterAffinity>;
export type Placement = z.infer<typeof placement>;
