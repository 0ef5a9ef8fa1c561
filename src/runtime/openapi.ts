import { z } from 'zod';
import { isRecord, without } from '../kube/json.ts';
import { refuseUnenforceable } from './zod-limits.ts';

type Schema = Record<string, unknown>;

const KEEP_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
// zod adds these to describe JavaScript's own limits, which are not the API server's.
const NOISE: Schema = { minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER };
const UNSUPPORTED: Record<string, string> = {
  oneOf: 'a union of this kind; use an object with optional fields',
  allOf: 'two patterns or divisors on one field; join them into one',
  not: 'z.never(); leave the field out',
  $ref: 'a reference; leave id out of .meta()',
};
// They enforce nothing, and the API server refuses a CRD that has them.
const ANNOTATIONS = ['readOnly', 'deprecated', 'id', 'examples', 'contentEncoding', 'definitions'];

/**
 * A zod schema as the structural schema that a CRD needs. What Kubernetes spells differently is rewritten,
 * and what it cannot enforce throws, so that no rule is lost without a word.
 */
export function structuralSchema(schema: z.ZodType, root: string): Schema {
  refuseUnenforceable(schema, root);
  return rewrite(z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }), root);
}

function rewrite(original: Schema, where: string): Schema {
  const [, unsupported] = Object.entries(UNSUPPORTED).find(([keyword]) => keyword in original) ?? [];
  if (unsupported) throw new TypeError(`${where}: a CRD cannot express ${unsupported}`);
  const noise = Object.keys(NOISE).filter((keyword) => original[keyword] === NOISE[keyword]);
  const schema = rewriteByType(without(original, [...noise, ...ANNOTATIONS]), where);
  // The server checks a null against the enum, and never finds it there.
  if (schema.nullable && schema.enum) {
    throw new TypeError(`${where}: a CRD cannot express a nullable enum or literal; use .optional()`);
  }
  return schema;
}

function rewriteByType(schema: Schema, where: string): Schema {
  if (Array.isArray(schema.anyOf)) {
    return { ...without(schema, ['anyOf']), ...rewriteUnion(schema.anyOf as Schema[], where) };
  }
  if (schema.type === undefined) return { ...schema, [KEEP_UNKNOWN]: true };
  if (isRecord(schema.items)) return { ...schema, items: rewrite(schema.items, `${where}[]`) };
  return schema.type === 'object' ? rewriteObject(schema, where) : schema;
}

function rewriteObject(
  { properties, additionalProperties: others, ...schema }: Schema,
  where: string,
): Schema {
  const fields = Object.entries((properties ?? {}) as Record<string, Schema>);
  if (fields.length > 0) {
    schema.properties = Object.fromEntries(
      fields.map(([name, field]) => [name, rewrite(field, `${where}.${name}`)]),
    );
  }
  if (!isRecord(others)) return schema;
  if (Object.keys(others).length === 0) return { ...schema, [KEEP_UNKNOWN]: true };
  if (fields.length > 0) throw new TypeError(`${where}: a CRD cannot mix named fields with a typed catchall`);
  return { ...schema, additionalProperties: rewrite(others, `${where}.*`) };
}

function rewriteUnion(members: Schema[], where: string): Schema {
  const plain = members.map((member) => rewrite(member, where));
  const types = [...new Set(plain.map(({ type }) => String(type)))].toSorted().join();
  const keywords = new Set(plain.flatMap((member) => Object.keys(member)));
  if (types === 'integer,string' && keywords.size === 1) return { 'x-kubernetes-int-or-string': true };
  if (!types.includes(',') && keywords.size === 2 && plain.every((member) => Array.isArray(member.enum))) {
    return { type: types, enum: plain.flatMap((member) => member.enum) };
  }
  throw new TypeError(
    `${where}: the only unions that a CRD can express are integer-or-string and literals of one type`,
  );
}
