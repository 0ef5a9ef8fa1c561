import { z } from 'zod';
import { parseAs } from '../schema.ts';

// The entries of policies.yml.

/** Go writes null for what is empty. */
const orElse = <T extends z.ZodType>(schema: T, fallback: z.output<T>): z.ZodType<z.output<T>> =>
  schema.nullish().transform((value) => value ?? fallback);

const moduleEntry = z.object({
  module: z.string().min(1),
  settings: orElse(z.record(z.string(), z.unknown()), {}),
  contextAwareResources: orElse(z.array(z.object({ apiVersion: z.string(), kind: z.string() })), []),
  timeoutEvalSeconds: z.number().positive().max(3600).nullish(),
  hostCapabilities: orElse(z.array(z.string()), []),
});

const terms = {
  policyMode: z.enum(['protect', 'monitor']).default('protect'),
  allowedToMutate: orElse(z.boolean(), false),
  message: z.string().nullish(),
};

const single = moduleEntry.extend(terms);
const group = z.object({
  ...terms,
  expression: z.string().max(4096),
  message: z.string(),
  policies: z.record(z.string(), moduleEntry),
});

export type ModuleEntry = z.output<typeof moduleEntry>;
export type GroupEntry = z.output<typeof group>;
export type Entry = z.output<typeof single> | GroupEntry;

/** What becomes of a verdict, as opposed to how it is reached. */
export type Terms = Pick<Entry, keyof typeof terms>;

export function parseEntry(value: unknown): Entry {
  const isGroup = typeof value === 'object' && value !== null && 'policies' in value;
  return parseAs(isGroup ? group : single, value, 'Its entry is not valid');
}
