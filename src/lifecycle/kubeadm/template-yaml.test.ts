import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { templateYaml } from './template-yaml.ts';

const read = (text) => parse(text, { version: '1.1' });
const PIECES = [
  ...' \n\t\r\'"#:-|>\\\u0085\u2028é\0'.split(''),
  'a',
  'yes',
  '0644',
  '1e3',
  '~',
  '---',
  '{{ x }}',
  '{#',
  '\n\n',
];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }).map((pieces) => pieces.join(''));

test('any text reads back as it was, wherever it stands', () => {
  fc.assert(
    fc.property(text, text, (one, other) => {
      const value = { list: [one, [other, one], { one, other }], [one]: other, last: one };
      expect(read(templateYaml(value))).toEqual(value);
    }),
    { seed: 5, numRuns: 400 },
  );
});

test.each([
  '{{ ds.meta_data["local_hostname"] }}',
  "{{ ds.meta_data['local_hostname'] }}",
  `{{ v1.local_hostname | replace("\\\\", '-') }}`,
])('the expression %s stands unescaped, also in YAML within YAML', (expression) => {
  const written = templateYaml({
    content: templateYaml({ name: expression, script: `\techo ${expression}\n` }),
  });
  expect(read(read(written.replaceAll(expression, '007')).content)).toEqual({
    name: '007',
    script: '\techo 007\n',
  });
});

test("a shell's length of a list opens no Jinja comment", () => {
  const runcmd = [['echo $', '{#list[@]}\n'].join('')];
  expect(templateYaml({ runcmd })).not.toContain('{#');
  expect(read(templateYaml({ runcmd }))).toEqual({ runcmd });
});
