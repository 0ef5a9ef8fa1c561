import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { TerminalError } from '../../runtime/errors.ts';
import { parseCloudConfig } from './cloud-config.ts';

const INSTANCE = { hostname: 'edge-1', ip: '10.213.0.96', providerID: 'local://default/edge-1' };
const JINJA = '## template: jinja\n#cloud-config\n';
const parse = (text) => parseCloudConfig(text, INSTANCE);
const withFile = (fields) => `#cloud-config\nwrite_files:\n- {path: /a, ${fields}}`;
const zipped = gzipSync('héllo').toString('base64');

test.each([
  'content: héllo',
  'content: héllo, encoding: text/plain',
  'content: "aMOp\\nbGxv", encoding: b64',
  'content: aMOpbGxv, encoding: Base64',
  `content: "${zipped}", encoding: gzip+base64`,
  `content: "${zipped}", encoding: gz+b64`,
  `content: !!binary "${zipped}", encoding: gzip`,
])('a file with %s is decoded, and is for root and readable by default', (fields) => {
  expect(parse(withFile(fields)).files).toEqual([
    { path: '/a', content: Buffer.from('héllo'), mode: 0o644, owner: 'root:root', append: false },
  ]);
});

test.each(["'0640'", "'640'", "'0o640'", '0640'])('the permissions %s are octal', (permissions) => {
  expect(parse(withFile(`permissions: ${permissions}`)).files[0].mode).toBe(0o640);
});

test('deferred files are written last', () => {
  const { files } = parse(`${withFile('defer: true')}\n- {path: /b}\n- {path: /c}`);
  expect(files.map(({ path }) => path)).toEqual(['/b', '/c', '/a']);
});

test('variables are filled in only under the jinja header', () => {
  const body = `runcmd:\n- echo {{ ds.meta_data.local_hostname }} {{v1.local_hostname}} {{ ds.meta_data["local_ipv4"] }}`;
  expect(parse(JINJA + body).commands).toEqual(['echo edge-1 edge-1 10.213.0.96']);
  expect(parse(`#cloud-config\n${body}`).commands[0]).toContain('{{ ds.meta_data.local_hostname }}');
});

test.each([
  ['#cloud-config\nruncmd: [hush]\nntp: {}\nusers: []', 'and not ntp, users'],
  ['#cloud-config\nbootcmd: [hush]', 'and not bootcmd'],
  ['#!/bin/sh\nhush', 'does not start with #cloud-config'],
  ['', 'does not start with #cloud-config'],
  ['#cloud-config\nruncmd: [hush\n- : }', 'not YAML'],
  ['#cloud-config\nruncmd: *hush', 'not YAML'],
  ['#cloud-config\n- hush', 'not a map'],
  ['#cloud-config\nruncmd: [{hush: a}]', 'runcmd.0'],
  [withFile('source: {uri: hush}'), '"source"'],
  [withFile('content: hush, encoding: rot13'), 'write_files.0.encoding'],
  [withFile('content: hush!, encoding: base64'), '/a is not base64'],
  [withFile('content: hush, encoding: gzip'), '/a is not gzip'],
  [withFile('permissions: hush'), 'write_files.0.permissions'],
  [`${JINJA}runcmd: ["{{ ds.meta_data.region }}"]`, 'the jinja variable ds.meta_data.region'],
  [`${JINJA}runcmd: ["{{ 'hush' | upper }}"]`, 'jinja expressions'],
  [`${JINJA}{% if hush %}{% endif %}`, 'jinja statements'],
])('%j is refused by name, and no value is quoted', (text, problem) => {
  expect(() => parse(text)).toThrow(TerminalError);
  expect(() => parse(text)).toThrow(problem);
  expect(() => parse(text)).not.toThrow('hush');
});
