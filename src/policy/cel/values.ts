import { Optional } from '@marcbachmann/cel-js';
import { Duration, UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { isRecord } from '../../kube/json.ts';

// Well above any object that an API server takes. One allocation far past a worker's limit would end the process.
const LONGEST_VALUE = 8 * 1024 * 1024;

type Printable = { toString: () => string };

/** JSON as CEL sees it: whole numbers are ints. Objects become Maps, in which a key such as `constructor` is safe. */
export function fromJson(value: unknown): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(fromJson);
  if (!isRecord(value)) return value;
  const map = new Map<string, unknown>();
  for (const key of Object.keys(value)) if (value[key] !== undefined) map.set(key, fromJson(value[key]));
  return map;
}

export function checkLength(length: number): void {
  if (length > LONGEST_VALUE) {
    throw new RangeError(`a value may have at most ${LONGEST_VALUE} characters or items`);
  }
}

/** A map's entries, whether it came from JSON or from a literal. */
export function entriesOf(value: unknown): [unknown, unknown][] | undefined {
  if (value instanceof Map) return [...(value as Map<unknown, unknown>)];
  return isRecord(value) && Object.getPrototypeOf(value) === Object.prototype
    ? Object.entries(value)
    : undefined;
}

/** CEL's `==`. */
export function areEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Number.isNaN(left) || Number.isNaN(right)) return false;
  if (isNumeric(left) && isNumeric(right)) return compare(left, right) === 0;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => areEqual(item, right[index]));
  }
  const [own, other] = [entriesOf(left), entriesOf(right)];
  if (!own || !other) return areEqualInstances(left, right);
  const lookUp = new Map(other);
  return own.length === other.length && own.every(([key, value]) => areEqual(value, lookUp.get(key)));
}

function areEqualInstances(left: unknown, right: unknown): boolean {
  if (!isRecord(left) || !isRecord(right)) return false;
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.compare(left, right) === 0;
  if (left.constructor !== right.constructor) return false;
  if (left instanceof Optional && right instanceof Optional) {
    return areEqual(left.orValue(undefined), right.orValue(undefined));
  }
  if (left instanceof Date || left instanceof Duration) return compare(left, right) === 0;
  // The types of our libraries, and types themselves.
  return (left as Printable).toString() === (right as Printable).toString();
}

/** -1, 0 or 1, for numbers, strings, booleans, timestamps and durations. */
export function compare(left: unknown, right: unknown): number {
  const isComparable =
    (isNumeric(left) && isNumeric(right)) ||
    (left instanceof Date && right instanceof Date) ||
    (left instanceof Duration && right instanceof Duration) ||
    (typeof left === typeof right && ['string', 'boolean'].includes(typeof left));
  if (!isComparable) throw new TypeError('the items cannot be compared');
  return Number((left as number) > (right as number)) - Number((left as number) < (right as number));
}

function isNumeric(value: unknown): boolean {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof UnsignedInt;
}
