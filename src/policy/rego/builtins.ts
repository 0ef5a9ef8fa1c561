import { RE2JS } from 're2js';
import { applyPatch, type Operation } from 'rfc6902';
import semver from 'semver';
import { isRecord, parseJson } from '../../kube/json.ts';
import { parseDocuments, stringifyYaml } from '../../kube/yaml.ts';
import { findAll, patternOf, split } from '../regex.ts';
import { attempt, type Builtin } from './abi.ts';
import { sprintf } from './sprintf.ts';

// The functions that OPA does not compile into a module, as far as Kubewarden provides them.

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;

export const BUILTINS: Record<string, Builtin> = {
  sprintf,
  trace: () => true,
  'base64url.encode_no_pad': (text: string) => Buffer.from(text).toString('base64url'),
  'hex.encode': (text: string) => Buffer.from(text).toString('hex'),
  'hex.decode': (text: string) =>
    /^([\da-f]{2})*$/i.test(text) ? Buffer.from(text, 'hex').toString() : undefined,
  'urlquery.encode': escapeQuery,
  'urlquery.decode': (text: string) => decodeURIComponent(text.replaceAll('+', ' ')),
  'urlquery.encode_object': (fields: Record<string, string | string[]>) =>
    Object.keys(fields)
      .toSorted()
      .flatMap((key) =>
        [fields[key] ?? []].flat().map((value) => `${escapeQuery(key)}=${escapeQuery(value)}`),
      )
      .join('&'),
  'urlquery.decode_object'(text: string) {
    const query = new URLSearchParams(text);
    return Object.fromEntries([...query.keys()].map((key) => [key, query.getAll(key)]));
  },
  'json.is_valid': (text: unknown) =>
    typeof text === 'string' && attempt(() => parseJson(text)) !== undefined,
  'json.patch': patched,
  'yaml.marshal': (value: unknown) => stringifyYaml(value),
  'yaml.unmarshal': fromYaml,
  'yaml.is_valid': (text: unknown) => typeof text === 'string' && attempt(() => fromYaml(text)) !== undefined,
  'glob.quote_meta': (pattern: string) => pattern.replace(/[*?\\[\]{}]/g, String.raw`\$&`),
  'regex.split': (pattern: string, text: string) => split(text, pattern),
  'regex.find_n': (pattern: string, text: string, most: number) => findAll(text, pattern, most),
  'regex.template_match': (template: string, text: string, open: string, close: string) =>
    patternOf(templatePattern(template, open, close)).matches(text),
  'semver.is_valid': isVersion,
  'semver.compare': (left: string, right: string) =>
    isVersion(left) && isVersion(right) ? semver.compare(left, right) : undefined,
  'time.now_ns': () => BigInt(Date.now()) * 1_000_000n,
  'time.parse_rfc3339_ns'(text: string) {
    const [, seconds, fraction = '', zone] = RFC_3339.exec(text) ?? [];
    return BigInt(Date.parse(`${seconds}${zone}`)) * 1_000_000n + BigInt(fraction.padEnd(9, '0').slice(0, 9));
  },
  'time.date'(time: number | bigint | [number | bigint, string]) {
    const [nanoseconds, zone] = Array.isArray(time) ? time : [time, ''];
    const timeZone = zone === 'Local' ? undefined : zone || 'UTC';
    const parts = new Intl.DateTimeFormat('en-US', { timeZone }).formatToParts(
      Number(BigInt(nanoseconds) / 1_000_000n),
    );
    return ['year', 'month', 'day'].map((unit) => Number(parts.find(({ type }) => type === unit)?.value));
  },
};

/** Go's `QueryEscape`. */
function escapeQuery(text: string): string {
  return encodeURIComponent(text)
    .replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%20', '+');
}

function isVersion(text: unknown): boolean {
  return typeof text === 'string' && /^\d\S*$/.test(text) && semver.valid(text) !== null;
}

function fromYaml(text: string): unknown {
  return parseDocuments(text, 'the text')[0]?.value ?? null;
}

/** In Rego a path may also be a list of steps, or lack its first slash. */
function patched(value: unknown, operations: Record<string, unknown>[]): unknown {
  const holder = { value };
  const rooted = operations.filter(isRecord).map((operation) => ({
    ...operation,
    path: pointerOf(operation.path),
    from: operation.from === undefined ? undefined : pointerOf(operation.from),
  }));
  return applyPatch(holder, rooted as Operation[]).some(Boolean) ? undefined : holder.value;
}

function pointerOf(path: unknown): string {
  if (!Array.isArray(path)) return `/value${String(path).replace(/^(?=[^/])/, '/')}`;
  return ['/value', ...path.map((step) => String(step).replaceAll('~', '~0').replaceAll('/', '~1'))].join(
    '/',
  );
}

/** What stands between the delimiters is a pattern, and the rest is literal. */
function templatePattern(template: string, open: string, close: string): string {
  let [pattern, depth] = ['', 0];
  for (const character of template) {
    if (character === open && depth++ === 0) pattern += '(';
    else if (character === close && --depth === 0) pattern += ')';
    else pattern += depth > 0 ? character : RE2JS.quote(character);
  }
  return pattern;
}
