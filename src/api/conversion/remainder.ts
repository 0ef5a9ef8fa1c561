import { hashJson, isRecord, sameJson, valueAt } from '../../kube/json.ts';
import { isEmpty, withoutValue, withValue, type Fields, type Path } from './paths.ts';
import { fits, isRequired, schemaAt, type Schema } from './schema.ts';

// The remainder of a conversion is what converting back would get wrong. The converted object carries it.

/** One field of the remainder. Entries are stored, so this form must stay readable. */
export interface Entry {
  path: string;
  /** Absent if the field was. In a list of objects, a number stands for that item of the derived list. */
  value?: unknown;
  /** What converting back gave instead, or its hash. Once it gives something else, the field has been edited. */
  replaces?: unknown;
}

/** A version of a kind, as far as its remainder goes. */
export interface Shape {
  schema: Schema;
  /** The paths of objects whose fields hold only together. */
  whole: ReadonlySet<string>;
}

export function remainderOf(actual: Fields, derived: Fields, { whole }: Shape): Entry[] {
  return differences(actual, derived, whole).map((path) => {
    const [value, replaced] = [leafAt(actual, path, whole), leafAt(derived, path, whole)];
    return { path: path.join('.'), value: packed(value, replaced), replaces: fingerprint(replaced) };
  });
}

/**
 * Puts a remainder back. The API server validates nothing that conversion returns, and anyone may edit an
 * annotation. So an entry counts only if it fits the schema, and `agrees` finds that it changes nothing that the
 * source says.
 */
export function restored(
  derived: Fields,
  entries: Entry[],
  { schema, whole }: Shape,
  agrees: (candidate: Fields) => boolean,
): Fields {
  const edits = entries.flatMap((entry): Edit[] => {
    const path = entry.path.split('.');
    const field = schemaAt(schema, path);
    const replaced = leafAt(derived, path, whole);
    if (!field || !sameJson(fingerprint(replaced), entry.replaces)) return [];
    const value = unpacked(entry.value, replaced);
    return (value === undefined ? !isRequired(schema, path) : fits(field, value)) ? [{ path, value }] : [];
  });
  if (edits.length === 0) return derived;
  const all = edited(derived, edits);
  if (agrees(all)) return all;
  const accepted: Edit[] = [];
  for (const edit of edits) if (agrees(edited(derived, [...accepted, edit]))) accepted.push(edit);
  return edited(derived, accepted);
}

/** The paths of the leaves that differ, in a fixed order. */
export function differences(left: unknown, right: unknown, whole: Shape['whole'], path: Path = []): Path[] {
  if (sameJson(left, right)) return [];
  const branches = [left, right].filter((side) => isBranch(side, path, whole));
  const below = [...new Set(branches.flatMap((branch) => Object.keys(branch)))]
    .toSorted()
    .flatMap((key) => differences(valueAt(left, key), valueAt(right, key), whole, [...path, key]));
  // An object with fields says that it is there, so only an empty one on the left needs a mention.
  return isBranch(left, path, whole) || (left === undefined && branches.length > 0)
    ? below
    : [path, ...below];
}

export function leafAt(root: Fields, path: Path, whole: Shape['whole']): unknown {
  const value = valueAt(root, ...path);
  return isBranch(value, path, whole) ? undefined : value;
}

function isBranch(value: unknown, path: Path, whole: Shape['whole']): value is Fields {
  return isRecord(value) && (path.length === 0 || (!isEmpty(value) && !whole.has(path.join('.'))));
}

interface Edit {
  path: Path;
  value: unknown;
}

function edited(derived: Fields, edits: Edit[]): Fields {
  const smaller = edits
    .filter(({ value }) => value === undefined)
    .reduce((result, { path }) => withoutValue(result, path), derived);
  return edits.reduce(
    (result, { path, value }) =>
      isEmpty(value) && valueAt(result, ...path) !== undefined ? result : withValue(result, path, value),
    smaller,
  );
}

function fingerprint(value: unknown): unknown {
  return typeof value === 'object' ? hashJson(value) : value;
}

function packed(value: unknown, derived: unknown): unknown {
  if (!Array.isArray(value) || !Array.isArray(derived)) return value;
  return value.map((item: unknown) => {
    const index = derived.findIndex((other) => sameJson(item, other));
    return index < 0 ? item : index;
  });
}

function unpacked(value: unknown, derived: unknown): unknown {
  if (!Array.isArray(value) || !Array.isArray(derived)) return value;
  return value.map((item: unknown): unknown => (typeof item === 'number' ? derived[item] : item));
}
