import { z } from 'zod';
import { labelSelector } from '../../api/fields.ts';
import { parseAs } from '../schema.ts';

const CODES = { Invalid: 400, Unauthorized: 401, Forbidden: 403, RequestEntityTooLarge: 413 };

const expression = z.string().regex(/\S/, 'must not be empty');

const schema = z
  .strictObject({
    variables: z
      .array(
        z.strictObject({ name: z.string().regex(/^[_a-zA-Z]\w*$/, 'must be a CEL identifier'), expression }),
      )
      .default([]),
    validations: z
      .array(
        z
          .strictObject({
            expression,
            message: z.string().optional(),
            messageExpression: z.string().optional(),
            reason: z.enum(Object.keys(CODES) as (keyof typeof CODES)[]).default('Invalid'),
          })
          .transform(({ reason, ...validation }) => ({ ...validation, code: CODES[reason] })),
      )
      .min(1),
    failurePolicy: z.enum(['Fail', 'Ignore']).default('Fail'),
    paramKind: z.strictObject({ apiVersion: z.string().min(1), kind: z.string().min(1) }).optional(),
    paramRef: z
      .strictObject({
        name: z.string().optional(),
        namespace: z.string().optional(),
        selector: labelSelector.optional(),
        parameterNotFoundAction: z.enum(['Allow', 'Deny']),
      })
      .refine(({ name, selector }) => !name !== !selector, 'must have either a name or a selector')
      .optional(),
  })
  .refine(({ paramKind, paramRef }) => !paramKind === !paramRef, 'paramKind and paramRef go together');

export type CelSettings = z.output<typeof schema>;

/** Checked before they go to a worker, which then needs no schema library. */
export function parseCelSettings(settings: unknown): CelSettings {
  return parseAs(schema, settings, 'The settings are not valid');
}
