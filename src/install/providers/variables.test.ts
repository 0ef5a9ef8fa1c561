import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hideValues } from './apply-components.ts';
import { trim } from './trim.ts';
import { missingVariables, requireVariables, substitute, variablesOf } from './variables.ts';

const file = (text, source = 'a.yaml') => ({ text, source });
const from = (values) => (name) => new Map(Object.entries(values)).get(name);
const fill = (text, values) => substitute(file(text), from(values));

describe('the syntax', () => {
  const values = { V: 'v1.2.3+a+b', W: 'Windows-Node', EMPTY: '', DIR: '/a/b/c.tar.gz', SLASH: 'a\\b' };

  test.each([
    ['${V}', 'v1.2.3+a+b'],
    ['<${EMPTY}>', '<>'],
    ['${U:=d} ${U:-d} ${U=d}', 'd d d'],
    ['${EMPTY:=d} ${EMPTY:-d} ${EMPTY=d}', 'd d d'],
    ['${W:=d}', 'Windows-Node'],
    ['${U:=d}<${U}>', 'd<>'],
    ['${U:=""} ${U:=["10.128.0.0/12"]} ${U:=:8443}', '"" ["10.128.0.0/12"] :8443'],
    ['${U:=${W}-vnet} ${U:=a${X:=${W}}b}', 'Windows-Node-vnet aWindows-Nodeb'],
    ['${U:={}} ${W:={}}', '{} Windows-Node}'],
    ['${U:=$$}', '$$'],
    ['${U:?d} ${U:+d} ${W:+d}', 'd d Windows-Node'],
    ['${V%.*} ${V%%.*}', 'v1.2 v1'],
    ['${W#Windows-} ${W#linux-} ${DIR#*/} ${DIR##*/}', 'Node Windows-Node a/b/c.tar.gz c.tar.gz'],
    ['${V#v?} ${V#[a-z]} ${V%[^a]} ${V#\\*}', '.2.3+a+b 1.2.3+a+b v1.2.3+a+ v1.2.3+a+b'],
    ['${V/+/_} ${V//+/_} ${V//+/}', 'v1.2.3_a+b v1.2.3_a_b v1.2.3ab'],
    ['${V/#v/x} ${V/%b/x} ${V/#b/x}', 'x1.2.3+a+b v1.2.3+a+x v1.2.3+a+b'],
    ['${V/#v/} ${V/%b/}', 'v1.2.3+a+b v1.2.3+a+b'],
    ['${DIR//\\//-} ${SLASH/\\\\/\\/} ${W/-/$$&}', '-a-b-c.tar.gz a/b Windows$&Node'],
    ['${DIR/c/${W}}', '/a/b/Windows-Node.tar.gz'],
    ['${V^} ${V^^} ${W,} ${W,,}', 'V1.2.3+a+b V1.2.3+A+B windows-Node windows-node'],
    ['${#W} ${#U}', '12 0'],
    ['${W:8} ${W:0:3} ${W:8:99} <${W:99}> ${W:x} ${W:${N:=-4}}', 'Node Win Node <> Windows-Node Node'],
    ['$$ $${W} $$$$ $$${W}', '$ ${W} $$ $Windows-Node'],
    ['$W $(cmd) \\\\ \\/ } $', '$W $(cmd) \\\\ \\/ } $'],
    ['${ W } ${ W} ${W }', 'Windows-Node Windows-Node Windows-Node'],
  ])('%s gives %s', (text, expected) => {
    expect(fill(text, values)).toBe(expected);
  });

  test.each(['${V-d}', '${V', '${V:=d', '${}', '${ }', '${V%}', '${V/a}', '${V:}', '${a.b}', '${#V:=d}'])(
    '%s is refused with its line',
    (text) => {
      expect(() => fill(`a: 1\nb: ${text}\n`, values)).toThrow(/^a\.yaml:2: /);
    },
  );

  test('a value goes in as it is', () => {
    expect(fill('${A} ${B} ${B/x/${C}}', { A: 'foo$bar', B: '${A}$$x', C: '$&' })).toBe(
      'foo$bar ${A}$$x ${A}$$$&',
    );
  });

  test('nesting, growth and patterns have limits', () => {
    expect(() => fill('${A:='.repeat(100_000), {})).toThrow('nested more than 32 deep');
    expect(() => fill('${A}'.repeat(100), { A: 'x'.repeat(2 ** 20) })).toThrow('more than 64 MiB');
    expect(() => fill('${A//x/${A}}', { A: 'x'.repeat(2 ** 16) })).toThrow('more than 64 MiB');
    expect(() => fill(`\${A#${'*'.repeat(300)}}`, {})).toThrow('over 256 characters');
    expect(fill(`\${A#${'*a'.repeat(100)}b}`, { A: 'a'.repeat(500) })).toHaveLength(500);
  });
});

describe('which variables are required', () => {
  test.each([
    ['${A} ${EMPTY}', ['A']],
    ['${A} ${A:=d}', ['A']],
    ['${A:=d} ${A}', []],
    ['${A:-} ${B:=}', ['A', 'B']],
    ['${A%.*} ${B/x/y} ${C:1}', []],
    ['${A^^} ${#B}', ['A', 'B']],
    ['${A:=${B}-vnet}', []],
    ['$${A} $B', []],
  ])('%s lacks %j', (text, missing) => {
    expect(missingVariables(file(text), from({ EMPTY: '' }))).toEqual(missing);
  });

  test('they are listed by name, with their defaults', () => {
    expect(variablesOf(file('${B:=${A:=x}-vnet} ${A}'))).toEqual([
      { name: 'A' },
      { name: 'B', default: '${A}-vnet' },
    ]);
  });

  test('one error names all that every file lacks', () => {
    expect(() => requireVariables([file('${C} ${A}'), file('${B} ${A}', 'b.yaml')], from({}))).toThrow(
      'value for variables [A, B, C] is not set. Please set the value using os environment variables or the ' +
        'clusterctl config file\n  a.yaml needs A, C\n  b.yaml needs A, B',
    );
  });
});

describe('properties', () => {
  const settings = { seed: 4, numRuns: 500 };
  const textOf = (characters) =>
    fc.string({ unit: fc.constantFrom(...Array.from(characters)), maxLength: 10 });
  const name = fc.constantFrom('A', 'B', 'c_1');
  const environment = fc.dictionary(name, textOf('ab${}\\&/\n é'));
  const { reference } = fc.letrec((tie) => ({
    reference: fc.record({
      name,
      operator: fc.constantFrom(':=', ':-', '=', ':?', ':+'),
      fallback: fc.array(fc.oneof({ maxDepth: 3 }, textOf('ab"[:-/\\'), tie('reference')), { maxLength: 2 }),
    }),
  }));
  const written = (part) =>
    typeof part === 'string'
      ? part
      : `\${${part.name}${part.operator}${part.fallback.map(written).join('')}}`;
  const meant = (part, values) =>
    typeof part === 'string'
      ? part
      : values[part.name] || part.fallback.map((each) => meant(each, values)).join('');

  test('escaped text and nested defaults come out as they were meant', () => {
    const parts = fc.array(fc.oneof(textOf('ab${}\\\n'), reference));
    const escaped = (part) => (typeof part === 'string' ? part.replaceAll('$', () => '$$') : written(part));
    // The legacy `${ V }` loses its blanks even when it is escaped.
    const isPlain = (text) => !/\$\{[\w$]*\s/.test(text);
    fc.assert(
      fc.property(parts, environment, (template, values) => {
        const text = template.map(escaped).join('');
        fc.pre(isPlain(text));
        expect(fill(text, values)).toBe(template.map((part) => meant(part, values)).join(''));
      }),
      settings,
    );
  });

  test('any text is either filled in or refused with its line', () => {
    const noise = fc.array(
      fc.constantFrom('${', '${A', '}', '$', ':', '=', '/', '#', '%', '\\', '[', '*', '1', '^'),
    );
    const outcome = (text, values) => {
      try {
        return typeof fill(text, values);
      } catch (error) {
        return error.message;
      }
    };
    fc.assert(
      fc.property(noise, environment, (parts, values) => {
        expect(outcome(parts.join(''), values)).toMatch(/^string$|^a\.yaml:1: /);
      }),
      settings,
    );
  });

  test('trimming agrees with a search of every cut', () => {
    fc.assert(
      fc.property(textOf('ab'), textOf('ab*?'), (value, pattern) => {
        const whole = new RegExp(`^${pattern.replaceAll('?', '.').replace(/\*+/g, '.*')}$`);
        const lengths = Array.from(value, (_character, index) => index + 1);
        const heads = lengths.filter((length) => whole.test(value.slice(0, length)));
        const tails = lengths.filter((length) => whole.test(value.slice(-length)));
        expect(['#', '##', '%', '%%'].map((operator) => trim(value, pattern, operator))).toEqual([
          ...[heads[0], heads.at(-1)].map((length) => value.slice(length ?? 0)),
          ...[tails[0], tails.at(-1)].map((length) => value.slice(0, value.length - (length ?? 0))),
        ]);
      }),
      settings,
    );
  });
});

test('a value is hidden in a message however the server quotes it', () => {
  const values = new Map([
    ['KEY', 'a"b  c\nsecond line'],
    ['COUNT', '1'],
  ]);
  expect(hideValues('1: "a\\"b c\\nsecond line" and second line', values)).toBe('1: "${KEY}" and ${KEY}');
});
