import { isRecord, without } from '../../kube/json.ts';

// Edits of JSON that leave their input alone, and share what they do not touch.

export type Path = readonly string[];
export type Fields = Record<string, unknown>;

export function isEmpty(value: unknown): boolean {
  return isRecord(value) && Object.values(value).every((field) => field === undefined);
}

/** Makes the objects on the way, if there is a value. */
export function withValue(root: Fields, [key, ...rest]: Path, value: unknown): Fields {
  if (key === undefined || value === undefined) return root;
  const child = root[key];
  return { ...root, [key]: rest.length === 0 ? value : withValue(isRecord(child) ? child : {}, rest, value) };
}

/** An object that held nothing else goes too. One that was empty before stays, as that can have a meaning. */
export function withoutValue(root: Fields, [key, ...rest]: Path): Fields {
  if (key === undefined || root[key] === undefined) return root;
  if (rest.length === 0) return without(root, [key]);
  const child = root[key];
  const smaller = isRecord(child) ? withoutValue(child, rest) : child;
  if (smaller === child) return root;
  return isEmpty(smaller) ? without(root, [key]) : { ...root, [key]: smaller };
}
