import { describe, expect, it } from 'vitest';
import { readByKubectl, readByUs } from '../../test/support/kube-manifests.ts';
import { ManifestError, parseManifests } from './index.ts';

const yaml = (name, rest = '') => `apiVersion: v1\nkind: Thing\nmetadata:\n  name: ${name}\n${rest}`;
const thing = (name) => ({ apiVersion: 'v1', kind: 'Thing', metadata: { name } });
const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const json = (value, indent) => JSON.stringify(value, undefined, indent);
const pair = `${yaml('a', 'note: |\n  naïve 😀\n  text\n')}---\n${yaml('b')}`;
const values = (...texts) => yaml('a', `values:\n${texts.map((text) => `- ${text}\n`).join('')}`);
const words = (text) => text.split(' ');

describe('the same objects as kubectl are read from', () => {
  it.each(
    Object.entries({
      'UTF-8 with a byte order mark': Buffer.from(`\uFEFF${pair}`),
      'UTF-16 LE': Buffer.from(`\uFEFF${pair}`, 'utf16le'),
      'UTF-16 BE': Buffer.from(`\uFEFF${pair}`, 'utf16le').swap16(),
      'JSON in UTF-16': Buffer.from(`\uFEFF${json(thing('a'))}`, 'utf16le'),
      'CRLF line endings': pair.replaceAll('\n', '\r\n'),
      'a block scalar at the end of a file with no last line ending': yaml('a', 'note: |\n  text'),
      'JSON indented with tabs': json(thing('a'), '\t'),
      'JSON objects one after another': `${json(thing('a'))}${json(thing('b'), 2)}\n${json(thing('c'))}`,
      'JSON followed by YAML': `${json(thing('a'))}\n---\n${yaml('b')}`,
      'YAML that starts with a brace': '{"apiVersion": v1, kind: Thing, metadata: {name: a},}',
      'JSON with large integers and escapes': json(thing('a')).replace(
        /\}$/,
        ',"n":[9007199254740993,-9223372036854775808,1.0],"s":"\\ud83d\\ude00\\/","s2":1,"s2":2}',
      ),
      'a List': json(list(thing('a'), thing('b'))),
      'a typed list whose items have no kind':
        'apiVersion: v1\nkind: ThingList\nitems:\n- metadata: {name: a}\n',
      'a List with no items': `apiVersion: v1\nkind: List\nitems:\n---\n${yaml('a')}`,
      'a custom kind whose name ends in List': yaml('a').replace('Thing', 'AllowList'),
      'empty and comment-only documents': `---\n# none\n---\n\n--- # here\n${pair}...\n---\nnull\n---`,
      'anchors, some defined twice': values('&a {x: &b [1]}', '*a', '&b 2', '*b', '*a', '{*b : key}'),
      'merges in any position': values(
        '&base {a: 1, b: 1}',
        '{<<: *base, a: 2}',
        '{a: 2, <<: *base}',
        '{<<: [{a: 3}, *base]}',
        '{"<<": *base}',
      ),
      'booleans and nulls': values(...words('y Y yes Yes YES yEs on ON oN n no off True ~ null Null nULL')),
      integers: values(...words('0644 0o17 -0O17 0x1F -0x_1 0b11 08 0_8 00 +1 -0 1_000 1__0 1_ _1 0x 0o8')),
      'large integers': values(...words('9007199254740991 9007199254740993 -9223372036854775808')),
      floats: values(...words('1e3 1E+3 1e-3 1.10 .5 -.5e1 5. 09.5 .5_0 ._5 1e999 0x1ffffffffffffffff')),
      'text that resembles a number': values(...words('. e1 1e +inf Infinity .Nan 1.2.3 = << 0x1p2')),
      'dates and times': values(...words('2001-01-01 2001-01-01T10:00:00Z 12:30 1:2:3.5')),
      tags: values('!!binary aGk=', '!!str 1', '!!int "1"', '!!float 1', '!!bool yes', '!own 1', '!!set {a}'),
      'keys that are not strings': values(
        ...words('1 0644 on N 1.10 1e3 1e6 0.00001 3.14159265358979 2001-01-01').map((key) => `${key}: x`),
      ),
      'duplicate keys': values('{a: 1, a: 2}', '{a: {b: 1}, a: {c: 2}}', '{1: a, 0x1: b}'),
      'brackets and quotes that ignore indentation': yaml(
        'a',
        'spec:\n  args: [\n  "a",\n"b"\n]\n  text: "one\n  two"#note\n  last: |\n    end\n',
      ),
    }),
  )('%s', async (_form, content) => {
    const objects = readByUs(content);
    expect(objects).not.toEqual([]);
    expect(objects).toEqual(await readByKubectl(content));
  });
});

describe('parseManifests', () => {
  it('reads 0644 as octal and yes as true, and follows merges, none of which YAML 1.2 does', () => {
    expect(readByUs(values('0644', '0o17', 'yes', '{<<: {a: 1}}', '12:30'))[0].values).toEqual([
      420,
      15,
      true,
      { a: 1 },
      '12:30',
    ]);
  });

  it('unpacks Lists inside Lists', () => {
    expect(readByUs(json(list(thing('a'), list(list(thing('b'))))))).toEqual([thing('a'), thing('b')]);
  });

  it('keeps an object that has a field called items but is no list', () => {
    expect(readByUs(yaml('a', 'items: [1]'))).toEqual([{ ...thing('a'), items: [1] }]);
  });

  it('treats a blank namespace as none', () => {
    expect(readByUs(yaml('a', '  namespace:\n'))).toStrictEqual([thing('a')]);
  });

  it.each([
    ['documents', `# heading\n${yaml('a')}---\n\n${yaml('b')}`, [2, 8]],
    ['a YAML List', `kind: List\nitems:\n- ${json(thing('a'))}\n\n- ${json(thing('b'))}\n`, [3, 5]],
    ['a JSON List', json(list(thing('a'), thing('b')), 2), [5, 12]],
  ])('says on which line each object starts in %s', (_form, content, lines) => {
    expect(parseManifests(content, 'app.yaml')).toMatchObject(
      lines.map((line) => ({ source: 'app.yaml', line })),
    );
  });

  it.each([
    ['kind: Thing\nmetadata: {name: a}', '1: apiVersion is missing'],
    [`${yaml('a')}---\napiVersion: v1\nmetadata: {name: a}`, '6: kind is missing'],
    ['apiVersion: v1\nkind: Thing', '1: metadata.name is missing'],
    [yaml('a').replace('name', 'generateName'), '1: metadata.name is missing; generateName cannot'],
    [yaml('123'), '1: metadata.name must be a string'],
    [yaml('a', '  namespace: no'), '1: metadata.namespace must be a string'],
    ['just text', '1: expected an object'],
    [`[${json(thing('a'))}]`, '1: expected an object'],
    ['kind: List\nitems: 3', '1: items must be a list'],
    [`kind: List\nitems:\n- ${json(thing('a'))}\n- kind: Thing`, '4: apiVersion is missing'],
  ])('refuses %j with "%s"', (content, message) => {
    expect(() => readByUs(content)).toThrow(ManifestError);
    expect(() => readByUs(content)).toThrow(`app.yaml:${message}`);
  });
});
