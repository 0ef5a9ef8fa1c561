import { DetailedError, messageOf } from '../../kube/errors.ts';
import { INPUT_LIMIT_BYTES, ManifestError } from '../../kube/input.ts';
import { compareText } from '../../kube/json.ts';
import type { TextFile } from './text-file.ts';
import { trim } from './trim.ts';
import { parseTemplate, type Piece, type Reference } from './variable-syntax.ts';

export type Lookup = (name: string) => string | undefined;

export interface Variable {
  name: string;
  /** What stands after its operator. A variable without one is required. */
  default?: string;
}

/** The variables of a file, by name. As in clusterctl, the first use decides, and nested uses do not count. */
export function variablesOf({ text, source }: TextFile): Variable[] {
  const found = new Map<string, Variable>();
  for (const piece of parseTemplate(text, source)) {
    if (typeof piece === 'string' || found.has(piece.name)) continue;
    const written = piece.operands.map((part) => (typeof part === 'string' ? part : `\${${part.name}}`));
    found.set(piece.name, { name: piece.name, ...(written.length > 0 && { default: written.join('') }) });
  }
  return [...found.values()].toSorted((left, right) => compareText(left.name, right.name));
}

export function missingVariables(file: TextFile, lookup: Lookup): string[] {
  return variablesOf(file)
    .filter((variable) => variable.default === undefined && lookup(variable.name) === undefined)
    .map(({ name }) => name);
}

/** Throws one error for all that the files lack. Its first line is clusterctl's, which scripts look for. */
export function requireVariables(files: TextFile[], lookup: Lookup): void {
  const lacking = files
    .map((file) => ({ source: file.source, names: missingVariables(file, lookup) }))
    .filter(({ names }) => names.length > 0);
  if (lacking.length === 0) return;
  const all = [...new Set(lacking.flatMap(({ names }) => names))].toSorted();
  throw new DetailedError(
    `value for variables [${all.join(', ')}] is not set. ` +
      'Please set the value using os environment variables or the clusterctl config file',
    lacking.map(({ source, names }) => `${source} needs ${names.join(', ')}`),
  );
}

/** Fills in a file. Values go in as they are, and one that is not set counts as empty. */
export function substitute({ text, source }: TextFile, lookup: Lookup): string {
  const pieces = parseTemplate(text, source);
  try {
    return join(pieces, lookup);
  } catch (cause) {
    throw new ManifestError(`${source}: ${messageOf(cause)}`, { cause });
  }
}

/** The values that filling in a file uses, nested ones too. */
export function valuesUsed(file: TextFile, lookup: Lookup): Map<string, string> {
  const used = new Map<string, string>();
  substitute(file, (name) => {
    const value = lookup(name);
    if (value) used.set(name, value);
    return value;
  });
  return used;
}

function join(pieces: Piece[], lookup: Lookup): string {
  let text = '';
  for (const piece of pieces) {
    text += typeof piece === 'string' ? piece : expand(piece, lookup);
    checkSize(text.length);
  }
  return text;
}

function checkSize(length: number): void {
  if (length > INPUT_LIMIT_BYTES) throw new RangeError('its variables expand to more than 64 MiB');
}

function expand({ name, operator, operands }: Reference, lookup: Lookup): string {
  const value = lookup(name) ?? '';
  if (/^(:.|=|)$/.test(operator)) return value || join(operands, lookup);
  const [first = '', second] = operands.map((operand) => join([operand], lookup));
  switch (operator) {
    case 'length':
      return String(Array.from(value).length);
    case ',':
      return value.replace(/^./su, (initial) => initial.toLowerCase());
    case '^':
      return value.replace(/^./su, (initial) => initial.toUpperCase());
    case ',,':
      return value.toLowerCase();
    case '^^':
      return value.toUpperCase();
    case ':':
      return substring(value, first, second);
    case '#':
    case '##':
    case '%':
    case '%%':
      return trim(value, first, operator);
    case '/':
      return value.replace(first, () => second ?? '');
    case '//': {
      const parts = value.split(first);
      checkSize((parts.length - 1) * (second?.length ?? 0));
      return parts.join(second ?? '');
    }
    // With no replacement, clusterctl leaves the value alone in these two.
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return value;
  }
}

function substring(value: string, offset: string, length: string | undefined): string {
  if (![offset, length ?? '0'].every((number) => /^[+-]?\d+$/.test(number))) return value;
  const rest = Array.from(value).slice(Number(offset));
  return rest.slice(0, length === undefined ? undefined : Number(length)).join('');
}
