import { isMap, LineCounter, parseAllDocuments, stringify, type ScalarTag, type Tags } from 'yaml';
import { messageOf } from './errors.ts';

/** A file cannot be read as manifests. The message starts with the file and, where there is one, the line. */
export class ManifestError extends Error {
  override readonly name = 'ManifestError';
}

export interface ParsedDocument {
  value: unknown;
  line: number;
}

export const INPUT_LIMIT_BYTES = 64 * 1024 * 1024;

const OCTAL: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^[-+]?0o[0-7]+$/,
  resolve: (text) => Number.parseInt(text.replace('0o', ''), 8),
};

function kubectlTags(tags: Tags): Tags {
  const kept = tags.filter(
    (tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || tag.format === 'TIME'),
  );
  return [OCTAL, ...kept];
}

/** Reads YAML or JSON documents as kubectl does, leaving out the empty ones. */
export function parseDocuments(input: Uint8Array | string, source: string): ParsedDocument[] {
  const text = typeof input === 'string' ? input : new TextDecoder().decode(input);
  const lineCounter = new LineCounter();
  return parseAllDocuments(text, {
    version: '1.1',
    customTags: kubectlTags,
    lineCounter,
    prettyErrors: false,
  }).flatMap((document) => {
    const [error] = document.errors;
    if (error)
      throw new ManifestError(`${source}:${lineCounter.linePos(error.pos[0]).line}: ${messageOf(error)}`);
    const value: unknown = document.toJS();
    return value === null
      ? []
      : [
          {
            value,
            line: lineCounter.linePos(isMap(document.contents) ? document.contents.range[0] : 0).line,
          },
        ];
  });
}

/** Writes YAML that kubectl reads back unchanged: the string `on` is quoted, for one. */
export function stringifyYaml(value: unknown): string {
  return stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}
