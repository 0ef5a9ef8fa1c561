import type { UntypedObject } from './object.ts';
import { parseDocuments } from './yaml.ts';

/** One object from a file, and where it stands. */
export interface Manifest {
  object: UntypedObject;
  source: string;
  line: number;
}

/** Reads the objects in a YAML or JSON file as kubectl does. Throws `ManifestError`. */
export function parseManifests(input: Uint8Array | string, source: string): Manifest[] {
  return parseDocuments(input, source).map(({ value, line }) => ({
    object: value as UntypedObject,
    source,
    line,
  }));
}
