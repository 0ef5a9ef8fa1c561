import { valueAt } from '../../kube/json.ts';
import type { GroupKind } from '../lifecycle/contract.ts';
import { withoutValue, withValue, type Fields, type Path } from './paths.ts';
import { isRequired, RULES, schemaAt, withField, withoutField, type Schema } from './schema.ts';

// A table says how a kind's two versions differ. Both directions and the schema of v1beta1 come from it, so they
// cannot disagree. A field that it does not name is the same in both.

export type Version = 'v1beta1' | 'v1beta2';

/** The `apiVersion` under which `v1beta1` names a provider's kind. Undefined if its CRD is not installed. */
export type ApiVersionOf = (kind: GroupKind) => string | undefined;

export interface Context {
  namespace: string | undefined;
  apiVersionOf: ApiVersionOf;
}

/**
 * How a value differs: a function towards each version, and the old schema given the new. The API server also
 * converts objects that it has not validated yet, and parts of objects, so the functions take anything.
 */
export interface Codec {
  v1beta1?: (value: unknown, context: Context, source: Fields) => unknown;
  v1beta2?: (value: unknown, context: Context, source: Fields) => unknown;
  schema?: (field: Schema) => Schema;
  /** It names an object of the same namespace. */
  isReference?: boolean;
}

export interface Row {
  v1beta1?: Path | undefined;
  v1beta2?: Path | undefined;
  /** A second place in `v1beta2` that the old field sets. */
  alsoSets?: Path | undefined;
  codec: Codec;
}

/** A row that takes a field out of an object comes before the row that moves the rest of that object. */
export type Table = readonly Row[];

export function moved(v1beta1: string, v1beta2: string, codec: Codec = {}): Row {
  return { v1beta1: v1beta1.split('.'), v1beta2: v1beta2.split('.'), codec };
}

export function changed(path: string, codec: Codec): Row {
  return moved(path, path, codec);
}

export function onlyOld(path: string, schema: Schema, codec: Codec = {}): Row {
  return { v1beta1: path.split('.'), codec: { ...codec, schema: () => schema } };
}

export function onlyNew(path: string): Row {
  return { v1beta2: path.split('.'), codec: {} };
}

export function under(prefix: string, table: Table): Table {
  const at = (path: Path | undefined): Path | undefined => path && [...prefix.split('.'), ...path];
  return table.map(({ v1beta1, v1beta2, alsoSets, codec }) => ({
    v1beta1: at(v1beta1),
    v1beta2: at(v1beta2),
    alsoSets: at(alsoSets),
    codec,
  }));
}

export function otherThan(version: Version): Version {
  return version === 'v1beta1' ? 'v1beta2' : 'v1beta1';
}

/** What `source` says, in the words of the other version. `tidy` sees the fields that no row took. */
export function translate(
  table: Table,
  source: Fields,
  to: Version,
  context: Context,
  tidy = (rest: Fields): Fields => rest,
): Fields {
  let rest = source;
  const writes: [Path, unknown][] = [];
  for (const row of table) {
    const [from, target, { [to]: recode }] = [row[otherThan(to)], row[to], row.codec];
    const found = from && valueAt(rest, ...from);
    const value = recode ? recode(found, context, source) : found;
    if (from) rest = withoutValue(rest, from);
    if (target) writes.push([target, value]);
    if (row.alsoSets && to === 'v1beta2') writes.push([row.alsoSets, value]);
  }
  return writes.reduceRight((result, [path, value]) => withValue(result, path, value), tidy(rest));
}

/** The schema of `v1beta1`, from that of `v1beta2`. A field takes its limits, default and rules along. */
export function oldSchema(table: Table, current: Schema): Schema {
  let rest = current;
  const fields: [Path, Schema, boolean][] = [];
  for (const { v1beta1, v1beta2, codec } of table) {
    const field = v1beta2 ? schemaAt(rest, v1beta2) : {};
    if (!field) throw new TypeError(`v1beta2 has no field ${v1beta2?.join('.')} to convert`);
    if (v1beta1) {
      fields.push([v1beta1, codec.schema?.(field) ?? field, !!v1beta2 && isRequired(rest, v1beta2)]);
    }
    if (v1beta2) rest = withoutField(rest, v1beta2);
  }
  return fields.reduceRight((result, field) => withField(result, ...field), rest);
}

/** Where `v1beta1` has what a JSONPath names in `v1beta2`. */
export function oldJsonPath(table: Table, jsonPath: string): string {
  for (const { v1beta1, v1beta2 } of table) {
    const prefix = `.${v1beta2?.join('.')}`;
    const tail = jsonPath.slice(prefix.length);
    if (v1beta1 && jsonPath.startsWith(prefix) && /^($|[.[])/.test(tail)) {
      return `.${v1beta1.join('.')}${tail}`;
    }
  }
  return jsonPath;
}

/** Refuses a field that only `v1beta1` has, but for the values that ask for nothing. */
export function dropped(path: string, schema: Schema, unless: string, advice: string): Row {
  const message = `${path.split('.').at(-1)} is not supported: ${advice}`;
  return onlyOld(path, { ...schema, [RULES]: [{ rule: unless, message }] });
}
