import { z } from 'zod';
import { freeForm, refused, rule } from '../fields.ts';

export const purgeMode = z.enum(['Directly', 'Gracefully', 'Never']);

const statePreservation = refused('statePreservation', freeForm);
const WHEN_IT_GOES =
  'When the old copy goes: Gracefully once its replacement is healthy, Directly ahead of it';

export const failover = z
  .object({
    cluster: z
      .object({
        purgeMode: purgeMode.exclude(['Never']).default('Gracefully').describe(`${WHEN_IT_GOES}.`),
        statePreservation,
      })
      .describe('Moves replicas off a member that is tainted unreachable or not ready.')
      .optional(),
    application: z
      .object({
        decisionConditions: z.object({
          tolerationSeconds: z.int().min(0).default(300).describe('How long a copy may stay unhealthy.'),
        }),
        purgeMode: purgeMode.default('Gracefully').describe(`${WHEN_IT_GOES}, or Never.`),
        gracePeriodSeconds: z
          .int()
          .min(1)
          .describe('After this long without a healthy replacement, the binding says so. By default 600.')
          .optional(),
        statePreservation,
      })
      .meta(
        rule(
          "!has(self.gracePeriodSeconds) || self.purgeMode == 'Gracefully'",
          'gracePeriodSeconds needs the purgeMode Gracefully',
        ),
      )
      .describe('As cluster, and also moves them off a member where the copy stays unhealthy.')
      .optional(),
  })
  .describe('Without it, an outage moves nothing.');

export type Failover = z.infer<typeof failover>;
export type PurgeMode = z.infer<typeof purgeMode>;
