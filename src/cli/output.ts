import { stringifyJson } from '../kube/json.ts';

/** Text from clusters and files may hold anything. Here it cannot break a line or steer the terminal. */
export function oneLine(text: string): string {
  return text
    .trim()
    .replace(/\s*\n\s*/g, ' ')
    .replace(/\p{Cc}/gu, ' ');
}

/** A result, on stdout. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** Progress or a warning, on stderr. */
export function say(message: string): void {
  process.stderr.write(`${message.replace(/\p{Cc}/gu, ' ')}\n`);
}

/** The value of `-o`, which is checked before a command does anything. */
export function outputFormat<Format extends string>(
  output: string | undefined,
  allowed: readonly Format[],
): Format | undefined {
  const format = allowed.find((candidate) => candidate === output);
  if (output === undefined || format) return format;
  throw new Error(
    `This command cannot print ${output}${allowed.length > 0 ? `; use -o ${allowed.join(' or -o ')}` : ''}`,
  );
}

export async function printData(value: unknown, format: 'json' | 'yaml'): Promise<void> {
  if (format === 'json') return print(stringifyJson(value, 2));
  const { stringifyYaml } = await import('../kube/yaml.ts');
  process.stdout.write(stringifyYaml(value));
}

/** Columns as kubectl prints them. One that is empty in every row is left out. */
export function table(header: string[], rows: string[][]): string {
  const lines = [header, ...rows.map((row) => row.map(oneLine))];
  const columns = header
    .map((_title, index) => ({
      index,
      width: lines.reduce((width, line) => Math.max(width, line[index]?.length ?? 0), 0),
    }))
    .filter(({ index }) => rows.some((row) => row[index]));
  return lines
    .map((line) =>
      columns
        .map(({ index, width }) => (line[index] ?? '').padEnd(width))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

/** A word as a POSIX shell needs it, for commands that are printed to be pasted. */
export function shellWord(text: string): string {
  return /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
