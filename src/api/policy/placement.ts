import { z } from 'zod';
import { toleration } from '../cluster/taint.ts';
import { freeForm, labelSelector, refused, refusedList, rule, rules } from '../fields.ts';

export const clusterAffinity = z
  .object({
    clusterNames: z.array(z.string()).describe('Only these members.').optional(),
    exclude: z.array(z.string()).describe('Not these members.').optional(),
    labelSelector: labelSelector.describe("On the Cluster's labels.").optional(),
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
    replicaSchedulingType: z
      .enum(['Duplicated', 'Divided'])
      .default('Divided')
      .describe('Whether each member runs all the replicas, or a share.'),
    replicaDivisionPreference: z
      .enum(['Aggregated', 'Weighted'])
      .describe('Weighted, the default, divides by weight. Aggregated uses as few members as have room.')
      .optional(),
    weightPreference: z
      .object({
        staticWeightList: z
          .array(z.object({ targetCluster: clusterAffinity, weight: z.int().min(1) }))
          .max(1000)
          .describe('A member weighs the most of the rules that match it.')
          .optional(),
        dynamicWeight: z
          .enum(['AvailableReplicas'])
          .describe('Weighs members by their room for more replicas, in place of the list.')
          .optional(),
      })
      .optional(),
  })
  .describe('Without it, every member runs all the replicas.');

const affinityGroup = clusterAffinity.extend({
  affinityName: z.string().min(1).max(317).describe("The binding's status shows the one in use."),
  overflowAffinities: refusedList('overflowAffinities'),
});

const spreadConstraint = z
  .object({
    spreadByField: z
      .enum(['cluster', 'region', 'zone', 'provider'])
      .describe('What makes a group. By default cluster: each member is one.')
      .optional(),
    spreadByLabel: z.string().max(317).describe("Groups members by this label's value instead.").optional(),
    minGroups: z.int().min(0).describe('By default 1.').optional(),
    maxGroups: z.int().min(0).describe('By default there is no limit.').optional(),
  })
  .meta(
    rules(
      [
        "!has(self.spreadByField) || !has(self.spreadByLabel) || self.spreadByLabel == ''",
        'give spreadByField or spreadByLabel, not both',
      ],
      [
        '!has(self.minGroups) || !has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups',
        'maxGroups must not be below minGroups',
      ],
    ),
  );

export const placement = z
  .object({
    clusterAffinity: clusterAffinity.optional(),
    clusterAffinities: z
      .array(affinityGroup)
      .max(32)
      .meta(
        rule(
          'self.all(a, self.exists_one(b, a.affinityName == b.affinityName))',
          'each affinityName must be unique',
        ),
      )
      .describe('Groups of members in order of preference. The first that fits is used.')
      .optional(),
    clusterTolerations: z
      .array(toleration)
      .max(100)
      .describe("The members' taints that do not keep it off.")
      .optional(),
    spreadConstraints: z
      .array(spreadConstraint)
      .max(8)
      .meta(
        rule(
          "['cluster', 'region', 'zone', 'provider'].all(f, size(self.filter(c, has(c.spreadByField) && c.spreadByField == f)) < 2)",
          'each spreadByField may be given once',
        ),
      )
      .describe('How many members, regions, zones, providers or label values to use.')
      .optional(),
    replicaScheduling: replicaScheduling.optional(),
    workloadAffinity: refused('workloadAffinity', freeForm),
  })
  .meta(
    rule(
      '!has(self.clusterAffinity) || !has(self.clusterAffinities) || size(self.clusterAffinities) == 0',
      'give clusterAffinity or clusterAffinities, not both',
    ),
  )
  .describe('Which members get the templates. Without it, all do.');

export type ClusterAffinity = z.infer<typeof clusterAffinity>;
export type Placement = z.infer<typeof placement>;
export type SpreadConstraint = z.infer<typeof spreadConstraint>;
