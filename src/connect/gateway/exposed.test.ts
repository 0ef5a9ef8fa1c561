import { expect, it } from 'vitest';
import { EXPOSED_LIMIT, parseExposedServices } from './exposed.ts';

const LIST =
  '- namespace: shop\n  service: web\n  port: 80\n  protocol: http\n- namespace: no\n  service: db\n';
const SERVICES = [
  { namespace: 'no', service: 'db' },
  { namespace: 'shop', service: 'web', port: '80', protocol: 'http' },
];
const parse = (list) => parseExposedServices({ data: { list } });

it.each([
  ['as it is', { data: { list: LIST } }],
  ['with a byte order mark and CRLF', { data: { list: `\uFEFF${LIST.replaceAll('\n', '\r\n')}` } }],
  ['as UTF-16', { binaryData: { list: Buffer.from(`\uFEFF${LIST}`, 'utf16le').toString('base64') } }],
  ['as JSON', { data: { list: JSON.stringify(SERVICES) } }],
  ['twice, beside empty keys', { data: { a: LIST, b: `---\n${LIST}`, c: '', d: '# none yet' } }],
])('a list %s gives the same Services', (_how, configMap) => {
  expect(parseExposedServices(configMap)).toEqual({ services: SERVICES, problems: [] });
});

it.each([
  ['- {service: web}', 'list:1: namespace is required'],
  ['- {namespace: shop, service: "*"}', 'service must be one name'],
  ['- {namespace: shop, service: web, prot: 80}', '"prot" is not one of the fields'],
  ['- {namespace: shop, service: web, port: }', 'port must be one number'],
  ['- {namespace: shop, service: web, port: 80-90}', 'port must be one number'],
  ['- {namespace: shop, service: web, port: 0443}', 'port must be one number'],
  ['- {namespace: shop, service: web, protocol: tcp}', 'protocol must be http or https'],
  ['- {namespace: shop, service: web}\n- port: 80', 'the entry at list:2 seems to be the rest of this one'],
  ['namespace: shop\nservice: web', 'this must be a list'],
  ['- [unclosed', 'list:1'],
])('%j exposes nothing, says why, and spoils no other key', (list, problem) => {
  const { services, problems } = parseExposedServices({ data: { list, sound: LIST } });
  expect(services).toEqual(SERVICES);
  expect(problems[0]).toContain(problem);
});

it('entries past the limit are left out, and none before it', () => {
  const entries = Array.from({ length: EXPOSED_LIMIT }, (_, index) => ({
    namespace: 'z',
    service: `s${index}`,
  }));
  const { services, problems } = parse(JSON.stringify([...entries, { namespace: 'a', service: 'late' }]));
  expect(new Set(services)).toEqual(new Set(entries));
  expect(problems).toEqual([
    `there are ${EXPOSED_LIMIT + 1} entries, and only the first ${EXPOSED_LIMIT} are exposed`,
  ]);
});
