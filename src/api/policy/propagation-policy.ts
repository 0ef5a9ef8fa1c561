import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conflictResolution, freeForm, refused, refusedFlag, rule, suspension } from '../fields.ts';
import { failover } from './failover.ts';
import { placement } from './placement.ts';
import { policyKind, resourceSelector } from './shared.ts';

const spec = z
  .object({
    resourceSelectors: z.array(resourceSelector).min(1).max(1000),
    placement: placement.optional(),
    conflictResolution: conflictResolution.describe(
      'What to do when a member already has an object of that name that is not ours.',
    ),
    preserveResourcesOnDeletion: z
      .boolean()
      .describe('Leaves the copies running when they would be removed.')
      .optional(),
    priority: z
      .int()
      .default(0)
      .describe('Of the policies that match a template that has none yet, the highest gets it.'),
    preemption: z
      .enum(['Always', 'Never'])
      .default('Never')
      .describe('Whether it takes the templates that it names from a weaker policy.'),
    dependentOverrides: z
      .array(z.string())
      .describe('Nothing is sent while one of these override policies is missing.')
      .optional(),
    suspension: suspension.optional(),
    activationPreference: z
      .enum(['', 'Lazy'])
      .describe('With Lazy, the policy and edits to it reach a template only when that next changes.')
      .optional(),
    failover: failover.optional(),
    propagateDeps: z
      .boolean()
      .describe('Sends along the ConfigMaps, Secrets, claims and ServiceAccount that a workload refers to.')
      .optional(),
    association: refusedFlag('association'),
    schedulePriority: refused('schedulePriority', freeForm),
    schedulerName: refused('schedulerName', z.string(), "self in ['', 'default-scheduler']"),
  })
  .meta(
    rule(
      "self.preemption == 'Never' || self.resourceSelectors.all(s, has(s.name) && s.name != '')",
      'preemption Always needs a name in every resource selector',
    ),
  );

const shared = { ...policyKind, spec };

/** Says which templates of its own namespace go to which members. */
export const PropagationPolicy = defineKind({
  ...shared,
  kind: 'PropagationPolicy',
  plural: 'propagationpolicies',
  shortNames: ['pp'],
  description: 'Says which templates of its own namespace go to which members.',
});

/** As `PropagationPolicy`, for templates in any namespace or in none. */
export const ClusterPropagationPolicy = defineKind({
  ...shared,
  kind: 'ClusterPropagationPolicy',
  plural: 'clusterpropagationpolicies',
  scope: 'Cluster',
  shortNames: ['cpp'],
  description: 'Says which templates, in any namespace or in none, go to which members.',
});

export type PropagationPolicy = ObjectOf<typeof PropagationPolicy>;
export type ClusterPropagationPolicy = ObjectOf<typeof ClusterPropagationPolicy>;
export type Policy = PropagationPolicy;
