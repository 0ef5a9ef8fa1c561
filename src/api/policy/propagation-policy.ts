import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conflictResolution, freeForm, labelSelector, refused, refusedFlag } from '../fields.ts';
import { placement } from './placement.ts';

const resourceSelector = z.object({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/),
  kind: z.string().regex(/^[A-Za-z][A-Za-z0-9-]*$/),
  namespace: z.string().optional(),
  name: z.string().describe('With a name, labelSelector is not looked at.').optional(),
  labelSelector: labelSelector.optional(),
});

const spec = z.object({
  resourceSelectors: z.array(resourceSelector).min(1).max(1000),
  placement: placement.optional(),
  conflictResolution: conflictResolution.describe(
    'What to do when a member already has an object of that name that is not ours.',
  ),
  preserveResourcesOnDeletion: z
    .boolean()
    .describe('Leaves the copies running when they would be removed.')
    .optional(),
  activationPreference: refused('activationPreference', z.string(), "self == ''"),
  association: refusedFlag('association'),
  dependentOverrides: refused('dependentOverrides', z.array(z.string()), 'size(self) == 0'),
  failover: refused('failover', freeForm),
  preemption: refused('preemption', z.enum(['Always', 'Never']), "self == 'Never'"),
  priority: refused('priority', z.int(), 'self == 0'),
  propagateDeps: refusedFlag('propagateDeps'),
  schedulePriority: refused('schedulePriority', freeForm),
  schedulerName: refused('schedulerName', z.string(), "self in ['', 'default-scheduler']"),
  suspension: refused('suspension', freeForm),
});

const shared = { group: 'policy.karmada.io', version: 'v1alpha1', spec };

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
export type ResourceSelector = z.infer<typeof resourceSelector>;
