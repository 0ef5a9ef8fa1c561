import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hashJson, isRecord, mergePatch, parseJson, sameJson, stringifyJson, valueAt } from './json.ts';

const key = fc.constantFrom('a', 'b', 'c', '__proto__', 'constructor', '9007199254740993');
const large = fc.bigInt(2n ** 53n, 2n ** 64n).chain((size) => fc.constantFrom(size, -size));
const text = fc.string({ unit: fc.constantFrom('"', '\\', ':', '[', '9007199254740993', 'é', '\n') });
const { value, record } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, large, fc.maxSafeInteger(), fc.constantFrom(0.1234567890123456, true)),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('record'),
  ),
  record: fc.dictionary(key, tie('value'), { maxKeys: 4, noNullPrototype: true }),
}));
const seed = { seed: 1, numRuns: 500 };

function reversed(item) {
  if (Array.isArray(item)) return item.map(reversed);
  if (!isRecord(item)) return item;
  return Object.fromEntries(
    Object.entries(item)
      .map(([name, inner]) => [name, reversed(inner)])
      .toReversed(),
  );
}

function applyMergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  const fields = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [name, change] of Object.entries(patch)) {
    if (change === null) fields.delete(name);
    else fields.set(name, applyMergePatch(fields.get(name), change));
  }
  return Object.fromEntries(fields);
}

describe('parseJson and stringifyJson', () => {
  it('carry any value unchanged, large integers included', () => {
    fc.assert(
      fc.property(value, fc.constantFrom(0, 2), (original, indent) => {
        expect(parseJson(stringifyJson(original, indent))).toEqual(original);
      }),
      seed,
    );
  });

  it('make a bigint only of an integer that a number cannot hold', () => {
    expect(parseJson('[9007199254740991,9007199254740992,9007199254740993.5,1e21]')).toEqual([
      2 ** 53 - 1,
      2n ** 53n,
      2 ** 53 + 2,
      1e21,
    ]);
  });

  it.each(['{"a":1,9007199254740993:1}', '[09007199254740993]'])(
    'refuse %s, as JSON.parse does',
    (invalid) => {
      expect(() => parseJson(invalid)).toThrow(SyntaxError);
    },
  );

  it('cope with a string of millions of escapes', () => {
    const [number, escapes] = parseJson(`[9007199254740993,"${'\\n'.repeat(10_000_000)}"]`);
    expect([number, escapes.length]).toEqual([9007199254740993n, 10_000_000]);
  });
});

describe('comparing', () => {
  it('ignores key order and undefined fields', () => {
    fc.assert(
      fc.property(record, (original) => {
        const other = { ...reversed(original), absent: undefined };
        expect([sameJson(original, other), sameJson(other, original)]).toEqual([true, true]);
        expect(hashJson(other)).toBe(hashJson(original));
      }),
      seed,
    );
  });

  it('gives two values the same hash only if they are the same', () => {
    fc.assert(
      fc.property(value, value, (one, other) => (hashJson(one) === hashJson(other)) === sameJson(one, other)),
      seed,
    );
  });

  it('keeps the form of the hash, on which names and revisions rest', () => {
    const digest = createHash('sha256').update('{"a":[9007199254740993,null],"b":"é"}').digest('hex');
    expect(hashJson({ b: 'é', a: [9007199254740993n, null] })).toBe(digest.slice(0, 20));
  });

  it('finds the merge patch between any two objects', () => {
    fc.assert(
      fc.property(record, record, (from, to) => sameJson(applyMergePatch(from, mergePatch(from, to)), to)),
      seed,
    );
    expect(mergePatch({ same: 1, gone: 1 }, { same: 1 })).toEqual({ gone: null });
  });

  it('follows only the fields that an object has itself', () => {
    expect([valueAt({ a: { b: 1 } }, 'a', 'b'), valueAt({}, 'constructor')]).toEqual([1, undefined]);
  });
});
