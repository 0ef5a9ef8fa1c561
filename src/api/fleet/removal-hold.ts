import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { rule } from '../fields.ts';

const reason = z.enum([
  'NamespaceDeleted',
  'DefinitionDeleted',
  'ManyDeletions',
  'ManyMembers',
  'MemberEmptied',
  'LastHealthyCopy',
  'HoldsData',
]);

const heldTemplate = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  policy: z.string().describe('The policy that no longer places it there.').optional(),
  clusters: z.array(z.string()).describe('The members whose copies would go.'),
});

/** Removals that wait for a person. The hub makes it, and deletes it when nothing is left to wait for. */
export const RemovalHold = defineKind({
  group: 'fleetkeel.io',
  version: 'v1alpha1',
  kind: 'RemovalHold',
  plural: 'removalholds',
  scope: 'Cluster',
  description: 'Removals that wait for a person. The hub makes it, and deletes it when it is over.',
  spec: z
    .object({
      reason: reason.describe('The rule that holds them.'),
      message: z.string().describe('The same in plain words.'),
      causes: z.array(z.string()).describe('What asked for the removals.').optional(),
      copies: z.int().describe('How many copies are listed.'),
      removals: z.array(heldTemplate).describe('The list never grows. What is put back leaves it.'),
      decision: z
        .enum(['Approved', 'Rejected'])
        .describe('Yours to set, once. Approved removes the copies; Rejected leaves them running, unmanaged.')
        .optional(),
    })
    .meta(
      rule(
        '!has(oldSelf.decision) || (has(self.decision) && self.decision == oldSelf.decision)',
        'a decision cannot be changed, as the hub may have acted on it',
      ),
    ),
  columns: [
    { name: 'Reason', type: 'string', jsonPath: '.spec.reason' },
    { name: 'Copies', type: 'integer', jsonPath: '.spec.copies' },
    { name: 'Decision', type: 'string', jsonPath: '.spec.decision' },
    { name: 'Message', type: 'string', jsonPath: '.spec.message' },
  ],
});

export type RemovalHold = ObjectOf<typeof RemovalHold>;
export type HeldTemplate = z.infer<typeof heldTemplate>;
export type HoldReason = z.infer<typeof reason>;
