import { z } from 'zod';

// Apart from the functions on conditions, so that a program that defines no kind need not load zod.

/** The schema of `status.conditions`, for `defineKind`. */
export const conditionsSchema = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(['True', 'False', 'Unknown']),
      reason: z.string(),
      message: z.string(),
      lastTransitionTime: z.string(),
      observedGeneration: z.int().optional(),
    }),
  )
  .optional();
