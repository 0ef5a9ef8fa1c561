import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readByKubectl, readByUs } from '../../test/support/kube-manifests.ts';
import { stringifyYaml } from './index.ts';

const awkward = [
  ...'on y No null ~ << = --- ... - ? : # " \' \\ | > % @ & * ! [ ] { } , 0 1 8 . _ e + 0x 0o 0b'.split(' '),
  '.inf',
  '12:30',
  '2001-01-01',
  '__proto__',
  'word',
  ' ',
  '  ',
  '\n',
  '\n\n',
  '\t',
  '\r',
  '\0',
  '\x7F',
  '\x85',
  '\xA0',
  '\u2028',
  '\uFEFF',
  '\uFFFF',
  '😀',
  'a line that is long enough to be worth folding',
];
const text = fc.oneof(
  { weight: 4, arbitrary: fc.string({ unit: fc.constantFrom(...awkward), maxLength: 5 }) },
  { weight: 1, arbitrary: fc.string({ unit: 'binary' }) },
);
const scalar = fc.oneof(
  { weight: 6, arbitrary: text },
  fc.constantFrom(null, true, false),
  fc.maxSafeInteger(),
  fc.bigInt(2n ** 53n, 2n ** 63n - 1n).chain((large) => fc.constantFrom(large, -large)),
  // kubectl prints a whole float below 1e21 as an integer.
  fc.double({ noNaN: true, noDefaultInfinity: true }).filter((n) => !Number.isInteger(n) || n >= 1e21),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(text, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  ),
}));
const holding = (spec) => ({ apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec });

describe('stringifyYaml', () => {
  it('writes what our reader reads back unchanged', () => {
    fc.assert(
      fc.property(value, (spec) => {
        expect(readByUs(stringifyYaml(holding(spec)))).toEqual([holding(spec)]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('writes what kubectl reads back unchanged', async () => {
    const objects = fc.sample(value, { seed: 2, numRuns: 500 }).map(holding);
    expect(await readByKubectl(objects.map(stringifyYaml).join('---\n'))).toEqual(objects);
  });

  it('quotes the string on, keeps lines as lines, and leaves undefined fields out', () => {
    expect(stringifyYaml({ a: 'on', b: 'one\ntwo\n', c: undefined, d: '12:30' })).toBe(
      'a: "on"\nb: |\n  one\n  two\nd: "12:30"\n',
    );
  });

  it('keeps a large float a float', () => {
    expect(readByUs(stringifyYaml(holding(1e18)))).toEqual([holding(1e18)]);
  });

  it('writes an object that appears twice without an alias', () => {
    const labels = { app: 'web' };
    expect(stringifyYaml([labels, labels])).toBe('- app: web\n- app: web\n');
  });
});
