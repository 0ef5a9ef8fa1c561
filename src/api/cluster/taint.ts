import { z } from 'zod';
import { rule } from '../fields.ts';

const effect = z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']);

export const taint = z.object({
  key: z.string().min(1).max(317),
  value: z.string().max(63).optional(),
  effect: effect.describe(
    'NoSchedule keeps new workloads off, PreferNoSchedule ranks it last in a spread, and NoExecute also moves workloads away.',
  ),
  timeAdded: z.iso
    .datetime({ offset: true })
    .describe('What tolerationSeconds counts from. The hub fills it in.')
    .optional(),
});

export const toleration = z
  .object({
    key: z.string().describe('Empty, with the operator Exists, it matches every taint.').optional(),
    operator: z.enum(['', 'Equal', 'Exists']).describe('By default Equal.').optional(),
    value: z.string().optional(),
    effect: z
      .enum(['', ...effect.options])
      .describe('Empty, it matches every effect.')
      .optional(),
    tolerationSeconds: z
      .int()
      .describe('How long a copy stays under the taint. By default for ever.')
      .optional(),
  })
  .meta(
    rule(
      "(has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')",
      'a toleration without a key needs the operator Exists',
    ),
  );

export type Taint = z.infer<typeof taint>;
export type Toleration = z.infer<typeof toleration>;
