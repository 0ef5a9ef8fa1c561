import { open } from 'node:fs/promises';
import type { Variable } from '../install/providers/variables.ts';
import { messageOf } from '../kube/errors.ts';
import { stringifyJson } from '../kube/json.ts';
import { stringifyYaml } from '../kube/yaml.ts';
import { oneLine, outputFormat } from './output.ts';

export interface OutputOptions {
  output?: string;
  writeTo?: string;
}

interface Output {
  /** A YAML stream, or with `-o json` a List. */
  documents(items: unknown[]): Promise<void>;
  /** The lines, or with `-o` the data. */
  report(data: unknown, lines: string[]): Promise<void>;
}

export function outputOf({ output, writeTo }: OutputOptions): Output {
  const format = outputFormat(output, ['json', 'yaml']);
  async function write(text: string): Promise<void> {
    if (!writeTo || writeTo === '-') return void process.stdout.write(text);
    // Rendered objects often hold credentials.
    await writePrivately(writeTo, text).catch((cause: unknown) => {
      throw new Error(`Cannot write ${writeTo}: ${messageOf(cause)}`, { cause });
    });
  }
  return {
    documents: (items) =>
      write(
        format === 'json'
          ? asJson({ apiVersion: 'v1', kind: 'List', items })
          : items.map(stringifyYaml).join('---\n'),
      ),
    report(data, lines) {
      if (format) return write(format === 'json' ? asJson(data) : stringifyYaml(data));
      return write(lines.map((line) => `${line}\n`).join(''));
    },
  };
}

export function describeVariables(variables: Variable[]): string[] {
  const required = variables.filter((variable) => variable.default === undefined);
  const optional = variables.filter((variable) => variable.default !== undefined);
  const width = optional.reduce((widest, { name }) => Math.max(widest, name.length), 0);
  return [
    ...section(
      'Required Variables',
      required.map(({ name }) => name),
    ),
    ...section(
      'Optional Variables',
      optional.map((each) => `${each.name.padEnd(width)}  (defaults to ${each.default})`),
    ),
  ];
}

export function describeProvider({
  variables,
  images,
  ...facts
}: Record<'name' | 'type' | 'version' | 'contract' | 'file' | 'namespace', string> & {
  variables: Variable[];
  images: string[];
}): string[] {
  return [
    ...Object.entries(facts).map(
      ([key, value]) => `${key.charAt(0).toUpperCase()}${key.slice(1)}:`.padEnd(12) + oneLine(value),
    ),
    ...describeVariables(variables),
    ...section('Images', images),
  ];
}

/** In place, since the path may be a pipe or a link. */
async function writePrivately(path: string, text: string): Promise<void> {
  const file = await open(path, 'w', 0o600);
  try {
    if ((await file.stat()).isFile()) await file.chmod(0o600);
    await file.writeFile(text);
  } finally {
    await file.close();
  }
}

function section(title: string, items: string[]): string[] {
  return items.length > 0 ? [`${title}:`, ...items.map((item) => `  - ${oneLine(item)}`)] : [];
}

function asJson(value: unknown): string {
  return `${stringifyJson(value, 2)}\n`;
}
