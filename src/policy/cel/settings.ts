import { z } from 'zod';
import { labelSelector } from '../../api/fields.ts';
import { isRecord } from '../../kube/json.ts';
import { parseAs } from '../schema.ts';

const CODES = { Invalid: 400, Unauthorized: 401, Forbidden: 403, RequestEntityTooLarge: 413 };

const expression = z.string().regex(/\S/, 'must not be empty');

/** Kubewarden's module reads these with Go's rules, and its own examples write `APIVersion` and `Name`. */
function inAnyCase<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
  const renamed = (value: object): object =>
    Object.fromEntries(
      Object.entries(value).map(([key, item]) => [names.get(key.toLowerCase()) ?? key, item]),
    );
  return z.preprocess((value) => (isRecord(value) ? renamed(value) : value), z.strictObject(shape));
}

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
    paramKind: inAnyCase({ apiVersion: z.string().min(1), kind: z.string().min(1) }).optional(),
    paramRef: inAnyCase({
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
