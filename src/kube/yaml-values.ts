import { isAlias, isMap, isScalar, type Alias, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { INPUT_LIMIT_BYTES, NESTING_LIMIT, TOO_DEEP, type Input, type ManifestError } from './input.ts';
import { isRecord } from './json.ts';
import { keyText, resolvePlain, type ScalarValue } from './yaml-scalars.ts';

// What a copied value counts as, besides its text: about what it takes in memory.
const VALUE_BYTES = 32;
const STANDARD_TAG = 'tag:yaml.org,2002:';
const TAGGED_TYPES = new Map([
  ['int', ['bigint']],
  ['float', ['bigint', 'number']],
  ['bool', ['boolean']],
  ['null', ['object']],
]);

/**
 * Turns the syntax trees of one input into wire JSON. The library's own conversion searches the document for
 * each alias, shares objects between aliases, and merges in another order than kubectl.
 */
export class ValueReader {
  readonly #input: Input;
  /** An anchor has no value while its own node is being read. */
  readonly #anchors = new Map<string, { node: ParsedNode; value?: unknown }>();
  #start = 0;
  #copiedBytes = 0;

  constructor(input: Input) {
    this.#input = input;
  }

  /** Reads one document, whose offsets count from `start`. */
  read(root: ParsedNode, start: number): unknown {
    this.#anchors.clear();
    this.#start = start;
    return this.#value(root, 0);
  }

  #value(node: ParsedNode | null, depth: number): unknown {
    if (!node) return null;
    if (isAlias(node)) return this.#copy(this.#anchored(node).value, depth, node);
    if (!isScalar(node) && depth >= NESTING_LIMIT) throw this.#errorAt(node, TOO_DEEP);
    const anchor: { node: ParsedNode; value?: unknown } = { node };
    if (node.anchor) this.#anchors.set(node.anchor, anchor);
    if (isScalar(node)) anchor.value = asJson(this.#scalar(node));
    else if (isMap(node)) anchor.value = this.#mapping(node, depth + 1);
    else anchor.value = node.items.map((item) => this.#value(item, depth + 1));
    return anchor.value;
  }

  /** As in kubectl, what comes later wins: a repeated key, and also a merge that follows a key. */
  #mapping(node: YAMLMap.Parsed, depth: number): Record<string, unknown> {
    const entries: [string, unknown][] = [];
    for (const { key, value } of node.items) {
      if (!isMergeKey(key)) {
        entries.push([this.#key(key, depth), this.#value(value, depth)]);
        continue;
      }
      for (const source of [this.#value(value, depth)].flat().toReversed()) {
        if (!isRecord(source)) throw this.#errorAt(key, '<< takes a mapping or a list of mappings');
        for (const entry of Object.entries(source)) entries.push(entry);
      }
    }
    // Unlike assignment, this makes `__proto__` a key like any other.
    return Object.fromEntries(entries);
  }

  #key(node: ParsedNode, depth: number): string {
    this.#value(node, depth);
    const scalar = isAlias(node) ? this.#anchored(node).node : node;
    const key = isScalar(scalar) ? this.#scalar(scalar) : null;
    if (key !== null) return keyText(key);
    throw this.#errorAt(node, 'a key is null, a list or a mapping; quote it, or fill in the template');
  }

  #scalar(node: Scalar.Parsed): ScalarValue {
    const text = node.source;
    const tag = node.tag?.replace(STANDARD_TAG, '');
    if (tag === 'binary') {
      const encoded = text.replaceAll('\n', '');
      if (encoded.length % 4 === 0 && /^[\dA-Za-z+/]*={0,2}$/.test(encoded)) {
        return Buffer.from(encoded, 'base64').toString();
      }
      throw this.#errorAt(node, 'a !!binary value is not base64');
    }
    const types = TAGGED_TYPES.get(tag ?? '');
    if (!types && (tag || node.type !== 'PLAIN')) return flattened(text);
    const value = resolvePlain(text);
    if (types && !types.includes(typeof value)) throw this.#errorAt(node, `a value is not a !!${tag}`);
    if (typeof value === 'number' && !Number.isFinite(value)) {
      throw this.#errorAt(node, 'JSON has no infinity or NaN; quote the value');
    }
    return value;
  }

  #anchored(alias: Alias.Parsed): { node: ParsedNode; value?: unknown } {
    const anchor = this.#anchors.get(alias.source);
    if (!anchor) {
      throw this.#errorAt(alias, 'an alias has no anchor before it; quote a value that starts with *');
    }
    if (!('value' in anchor)) throw this.#errorAt(alias, 'an alias is inside its own anchor');
    return anchor;
  }

  /** Each alias gets objects of its own, so that a change to one place is not a change to all. */
  #copy(value: unknown, depth: number, alias: Alias.Parsed): unknown {
    this.#copiedBytes += VALUE_BYTES + (typeof value === 'string' ? value.length : 0);
    if (this.#copiedBytes > INPUT_LIMIT_BYTES) {
      throw this.#errorAt(alias, 'aliases expand to more than 64 MiB');
    }
    if (typeof value !== 'object' || value === null) return value;
    if (depth >= NESTING_LIMIT) throw this.#errorAt(alias, TOO_DEEP);
    const copy = (item: unknown): unknown => this.#copy(item, depth + 1, alias);
    if (Array.isArray(value)) return value.map(copy);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [copy(key), copy(item)]));
  }

  #errorAt(node: ParsedNode, what: string): ManifestError {
    return this.#input.errorAt(this.#start + node.range[0], what);
  }
}

function isMergeKey(key: ParsedNode): boolean {
  if (!isScalar(key) || key.source !== '<<') return false;
  return key.tag ? key.tag === `${STANDARD_TAG}merge` : key.type === 'PLAIN';
}

function asJson(value: ScalarValue): ScalarValue {
  if (typeof value === 'bigint' && Number.isSafeInteger(Number(value))) return Number(value);
  return Object.is(value, -0) ? 0 : value;
}

/** The library joins quoted text one character at a time, and V8 keeps every piece until the text is searched. */
function flattened(text: string): string {
  return text.slice(text.search(/^/));
}
