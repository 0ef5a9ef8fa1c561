import { Optional } from '@marcbachmann/cel-js';
import type { Library } from './library.ts';
import { areEqual, checkLength, compare, entriesOf } from './values.ts';

const includes = (list: unknown[], item: unknown): boolean => list.some((other) => areEqual(other, item));
const containsAll = (list: unknown[], items: unknown[]): boolean =>
  items.every((item) => includes(list, item));

/** Lists, sets and optionals, and what `rewrite` expands its macros to. */
export const COLLECTIONS: Library = {
  functions: {
    'k8s_equal(dyn, dyn): bool': areEqual,
    'k8s_in(dyn, dyn): bool'(item: unknown, holder: unknown) {
      if (Array.isArray(holder)) return includes(holder, item);
      if (holder instanceof Map) return holder.has(item);
      const entries = entriesOf(holder);
      if (!entries) throw new TypeError('only a list or a map can follow "in"');
      return entries.some(([key]) => key === item);
    },
    'k8s_has(dyn, string): bool': has,
    'k8s_map(list): map': (items: unknown[]) =>
      new Map(items.flatMap((key, index) => (index % 2 === 0 ? [[key, items[index + 1]]] : []))),
    'k8s_entries(dyn): list'(value: unknown) {
      const entries = Array.isArray(value)
        ? value.map((item, index) => [BigInt(index), item])
        : entriesOf(value);
      if (!entries) throw new TypeError('only a list or a map can be looped over');
      return entries;
    },
    'k8s_sortBy(list): list': (pairs: [unknown, unknown][]) =>
      pairs.toSorted(([left], [right]) => compare(left, right)).map(([, item]) => item),

    'list.isSorted(): bool': (list: unknown[]) =>
      list.slice(1).every((item, index) => compare(list[index], item) <= 0),
    'list.sum(): dyn': sum,
    'list.min(): dyn': (list: unknown[]) => extreme(list, -1),
    'list.max(): dyn': (list: unknown[]) => extreme(list, 1),
    'list.k8s_indexOf(dyn): int': (list: unknown[], item: unknown) =>
      BigInt(list.findIndex((other) => areEqual(other, item))),
    'list.k8s_lastIndexOf(dyn): int': (list: unknown[], item: unknown) =>
      BigInt(list.findLastIndex((other) => areEqual(other, item))),
    'list.sort(): list': (list: unknown[]) => list.toSorted(compare),
    'list.reverse(): list': (list: unknown[]) => list.toReversed(),
    'list.distinct(): list': (list: unknown[]) =>
      list.filter((item, index) => list.findIndex((other) => areEqual(other, item)) === index),
    'list.flatten(): list': (list: unknown[]) => flatten(list, 1n),
    'list.flatten(int): list': flatten,
    'list.slice(int, int): list'(list: unknown[], start: bigint, end: bigint) {
      if (start < 0 || start > end || end > list.length) {
        throw new RangeError(`cannot slice(${start}, ${end})`);
      }
      return list.slice(Number(start), Number(end));
    },
    'list.first(): optional<dyn>': (list: unknown[]) => Optional.of(list[0]),
    'list.last(): optional<dyn>': (list: unknown[]) => Optional.of(list.at(-1)),
    'lists_range(int): list<int>'(length: bigint) {
      checkLength(Number(length) * 8);
      return Array.from({ length: Number(length) }, (_, index) => BigInt(index));
    },

    'sets_contains(list, list): bool': containsAll,
    'sets_equivalent(list, list): bool': (left: unknown[], right: unknown[]) =>
      containsAll(left, right) && containsAll(right, left),
    'sets_intersects(list, list): bool': (left: unknown[], right: unknown[]) =>
      left.some((item) => includes(right, item)),

    'optional_unwrap(list): list': unwrap,
    'list.unwrapOpt(): list': unwrap,
    'optional_ofNonZeroValue(A): optional<A>': (value: unknown) =>
      isZero(value) ? Optional.none() : Optional.of(value),
  },
};

function has(value: unknown, field: string): boolean {
  if (value instanceof Map) return value.has(field);
  if (value instanceof Optional) return value.hasValue() && has(value.value(), field);
  return typeof value === 'object' && value !== null && !Array.isArray(value) && Object.hasOwn(value, field);
}

function unwrap(list: Optional[]): unknown[] {
  return list.filter((item) => item.hasValue()).map((item) => item.value());
}

function sum([first = 0n, ...rest]: unknown[]): unknown {
  if (!['bigint', 'number'].includes(typeof first) || rest.some((item) => typeof item !== typeof first)) {
    throw new TypeError('sum() takes a list of ints or of doubles');
  }
  return (rest as number[]).reduce((total, item) => total + item, first as number);
}

function extreme(list: unknown[], sign: number): unknown {
  if (list.length === 0) throw new RangeError('an empty list has no min() or max()');
  return list.reduce((best, item) => (compare(item, best) === sign ? item : best));
}

function flatten(list: unknown[], depth: bigint): unknown[] {
  if (depth < 0) throw new RangeError('the depth must not be negative');
  if (depth === 0n || !list.some(Array.isArray)) return list;
  checkLength(list.reduce<number>((length, item) => length + (Array.isArray(item) ? item.length : 1), 0));
  return flatten(list.flat(), depth - 1n);
}

function isZero(value: unknown): boolean {
  return !value || (entriesOf(value) ?? (value as { length?: number })).length === 0;
}
