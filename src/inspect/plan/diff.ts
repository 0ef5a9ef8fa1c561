import { pathToField, pathToItem } from '../../kube/field-path.ts';
import { isRecord, sameJson, valueAt } from '../../kube/json.ts';
import { groupKind, type KubeObject } from '../../kube/object.ts';

/** A field that is added has no `from`, and one that is removed no `to`. */
export interface FieldChange {
  path: string;
  from?: unknown;
  to?: unknown;
}

export const MASK = '(hidden)';
// An annotation may be a copy of the whole object, as the tools that apply it write them.
const PUBLIC_IN_SECRET = /^(metadata\.labels|type$|immutable$)/;

/** The fields in which two states of an object differ. No value of a Secret is in it. */
export function diffObjects(before: KubeObject, after: KubeObject): FieldChange[] {
  const changes = diff('', before, after);
  if (groupKind(after) !== 'Secret') return changes;
  return changes.map(({ path, from, to }) =>
    PUBLIC_IN_SECRET.test(path) ? { path, from, to } : { path, from: masked(from), to: masked(to) },
  );
}

function masked(value: unknown): string | undefined {
  return value === undefined ? undefined : MASK;
}

function diff(path: string, from: unknown, to: unknown): FieldChange[] {
  if (sameJson(from, to)) return [];
  const [left, right] = [from ?? {}, to ?? {}];
  if (isRecord(left) && isRecord(right) && !sameJson(left, right)) {
    return Object.keys({ ...left, ...right }).flatMap((key) =>
      diff(pathToField(path, key), valueAt(left, key), valueAt(right, key)),
    );
  }
  const changes = Array.isArray(from) && Array.isArray(to) ? diffItems(path, from, to) : [];
  return changes.length > 0 ? changes : [{ path, from, to }];
}

/** Items with names are followed by name, so that one which is added does not show all after it as changed. */
function diffItems(path: string, from: unknown[], to: unknown[]): FieldChange[] {
  const [left, right] = [from, to].map(byName);
  if (left && right) {
    return [...new Map([...left, ...right])].flatMap(([name, item], index) => {
      const [inner, was, is] = [pathToItem(path, item, index), left.get(name), right.get(name)];
      return was && is ? diff(inner, was, is) : { path: inner, from: was, to: is };
    });
  }
  if (from.length !== to.length || !from.every(isRecord)) return [];
  return from.flatMap((item, index) => diff(`${path}[${index}]`, item, to[index]));
}

function byName(items: unknown[]): Map<unknown, unknown> | undefined {
  const named = new Map(items.map((item) => [valueAt(item, 'name'), item]));
  return named.size === items.length && !named.has(undefined) ? named : undefined;
}
