import { escapeForYaml, isRecord } from '../../kube/json.ts';

// cloud-init runs Jinja over the text before it reads it as YAML. So an expression such as `{{ ds.meta_data["x"] }}`
// must be written with none of YAML's escapes, which a YAML library does not promise.

const JINJA = /\{[{%]/;
const NEEDS_ESCAPE = /[^\t\n\x20-\x7E\xA0-\u2027\u202A-\uFEFE\uFF00-\uFFFD]/;
const PLAIN = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./-]*$/i;
const INDENT = '  ';

/** YAML 1.1 that reads back as this value, and in which Jinja's expressions stand as they were written. */
export function templateYaml(value: object): string {
  return `${linesOf(value).join('\n')}\n`;
}

function linesOf(value: object): string[] {
  if (Array.isArray(value)) {
    return value.flatMap((item: unknown) => {
      const [first, ...rest] = isFilled(item) ? linesOf(item) : scalar(item);
      return [`- ${first}`, ...rest.map(indented)];
    });
  }
  return fieldsOf(value).flatMap(([name, item]) => {
    const key = PLAIN.test(name) ? name : quoted(name);
    if (isFilled(item)) return [`${key}:`, ...linesOf(item).map(indented)];
    const [first, ...rest] = scalar(item);
    return [`${key}: ${first}`, ...rest.map(indented)];
  });
}

function scalar(value: unknown): string[] {
  if (typeof value !== 'string') return [JSON.stringify(value)];
  if (PLAIN.test(value)) return [value];
  const isTemplate = JINJA.test(value);
  // A shell's `${#list[@]}` would open a Jinja comment, and cloud-init would then drop the whole file.
  if (NEEDS_ESCAPE.test(value) || !value.trim() || (!isTemplate && value.includes('{#'))) {
    return [quoted(value)];
  }
  if (value.includes('\n') || (isTemplate && value.includes("'"))) return block(value);
  return [isTemplate ? `'${value}'` : quoted(value)];
}

function quoted(text: string): string {
  const json = escapeForYaml(JSON.stringify(text));
  return JINJA.test(text) ? json : json.replaceAll('{#', String.raw`\u007b#`);
}

function block(text: string): string[] {
  const indentation = /^\s/.test(text) ? INDENT.length : '';
  const chomping = /\n\s*\n$/.test(text) ? '+' : text.endsWith('\n') ? '' : '-';
  return [`|${indentation}${chomping}`, ...text.replace(/\n$/, '').split('\n')];
}

function indented(line: string): string {
  return line && INDENT + line;
}

function isFilled(value: unknown): value is object {
  return Array.isArray(value) ? value.length > 0 : isRecord(value) && fieldsOf(value).length > 0;
}

function fieldsOf(record: object): [string, unknown][] {
  return Object.entries(record).filter(([, item]) => item !== undefined);
}
