import { isRecord, valueAt } from './json.ts';
import type { UntypedObject } from './object.ts';
import { ManifestError, parseDocuments } from './yaml.ts';

/** One object from a file, and where it stands. */
export interface Manifest {
  object: UntypedObject;
  source: string;
  line: number;
}

/** Reads the objects in a YAML or JSON file as kubectl does, with Lists unpacked. Throws `ManifestError`. */
export function parseManifests(input: Uint8Array | string, source: string): Manifest[] {
  return parseDocuments(input, source).flatMap(({ value, line, itemLines }) =>
    unpack(value, source, line, itemLines),
  );
}

function unpack(value: unknown, source: string, line: number, itemLines: number[] = []): Manifest[] {
  const refuse = (what: string): ManifestError => new ManifestError(`${source}:${line}: ${what}`);
  if (!isRecord(value)) throw refuse('expected an object with apiVersion, kind and metadata');
  if (isList(value)) {
    const items = value.items ?? [];
    if (!Array.isArray(items)) throw refuse('items must be a list');
    return items.flatMap((item, index) => unpack(withType(item, value), source, itemLines[index] ?? line));
  }
  const problem = identityProblem(value);
  if (problem) throw refuse(problem);
  const object = value as UntypedObject;
  // An unset variable in a template leaves `namespace:` with nothing after it.
  if (!object.metadata.namespace) delete object.metadata.namespace;
  return [{ object, source, line }];
}

/** A custom kind such as AllowList is an ordinary object, as long as it has no `items`. */
function isList(value: Record<string, unknown>): boolean {
  const { kind } = value;
  return kind === 'List' || (typeof kind === 'string' && kind.endsWith('List') && 'items' in value);
}

/** The API server leaves the type off the items of a list such as ConfigMapList. */
function withType(item: unknown, { apiVersion, kind }: Record<string, unknown>): unknown {
  if (!isRecord(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion, kind: String(kind).replace(/List$/, '') };
}

function identityProblem(object: Record<string, unknown>): string | undefined {
  if (valueAt(object, 'metadata', 'generateName') && !valueAt(object, 'metadata', 'name')) {
    return 'metadata.name is missing; generateName cannot be used, because applying needs a fixed name';
  }
  for (const field of ['apiVersion', 'kind', 'metadata.name', 'metadata.namespace']) {
    const value = valueAt(object, ...field.split('.')) ?? '';
    if (typeof value !== 'string') return `${field} must be a string; quote it`;
    if (!value && field !== 'metadata.namespace') return `${field} is missing`;
  }
  return undefined;
}
