import { isRecord, valueAt, without } from '../../kube/json.ts';
import { isEmpty, type Fields, type Path } from './paths.ts';

export const RULES = 'x-kubernetes-validations';

/** The part of a CRD's schema that conversion reads. */
export interface Schema {
  [keyword: string]: unknown;
  type?: string;
  properties?: Record<string, Schema>;
  required?: string[] | undefined;
  items?: Schema;
  additionalProperties?: Schema;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  [RULES]?: { rule: string; message: string }[] | undefined;
}

export function schemaAt(root: Schema, path: Path): Schema | undefined {
  return valueAt(root, ...path.flatMap((key) => ['properties', key])) as Schema | undefined;
}

export function isRequired(root: Schema, path: Path): boolean {
  return schemaAt(root, path.slice(0, -1))?.required?.includes(path.at(-1) ?? '') ?? false;
}

export function withField(root: Schema, [key = '', ...rest]: Path, field: Schema, required: boolean): Schema {
  const isLast = rest.length === 0;
  const child = isLast
    ? field
    : withField(root.properties?.[key] ?? { type: 'object' }, rest, field, required);
  return {
    ...root,
    properties: { ...root.properties, [key]: child },
    ...(isLast && required && { required: [...(root.required ?? []), key] }),
  };
}

/** An object that had no other field goes too. That throws if it has a rule, which would be lost. */
export function withoutField(root: Schema, [key = '', ...rest]: Path): Schema {
  const smaller = rest.length > 0 ? withoutField(root.properties?.[key] ?? {}, rest) : undefined;
  if (smaller && !isEmpty(smaller.properties)) {
    return { ...root, properties: { ...root.properties, [key]: smaller } };
  }
  if (smaller?.[RULES]) throw new TypeError(`v1beta1 has no place for the rules on ${key}`);
  const required = root.required?.filter((name) => name !== key);
  return {
    ...without(root, ['required']),
    properties: without(root.properties ?? {}, [key]),
    ...(required?.length && { required }),
  };
}

/** Without the fields that the schema lacks, and without the objects that held nothing else. */
export function pruned({ properties }: Schema, fields: Fields): Fields {
  if (!properties) return fields;
  const kept: Fields = {};
  for (const [key, value] of Object.entries(fields)) {
    const field = Object.hasOwn(properties, key) ? properties[key] : undefined;
    const smaller = field && isRecord(value) ? pruned(field, value) : value;
    if (field && (!isEmpty(smaller) || isEmpty(value))) kept[key] = smaller;
  }
  return kept;
}

/** Checks types, bounds of numbers, enums and field names: what a reader relies on. It runs no rule. */
export function fits(schema: Schema | undefined, value: unknown): boolean {
  if (!schema || schema.enum?.includes(value) === false) return false;
  const { type, properties, additionalProperties, required = [], minimum, maximum } = schema;
  if (type === 'array') return Array.isArray(value) && value.every((item) => fits(schema.items, item));
  if (type === 'integer') {
    const isInRange = (number: number): boolean =>
      number >= (minimum ?? number) && number <= (maximum ?? number);
    return Number.isInteger(value) && isInRange(value as number);
  }
  if (type !== 'object') {
    return type ? typeof value === type : typeof value === 'string' || Number.isInteger(value);
  }
  return (
    isRecord(value) &&
    required.every((key) => value[key] !== undefined) &&
    Object.entries(value).every(([key, field]) =>
      fits(properties ? schemaAt(schema, [key]) : additionalProperties, field),
    )
  );
}
