import { expect, test } from 'vitest';
import { accessFrom } from './access.ts';
import { isCelPolicy, parseReference } from './reference.ts';

const digest = `sha256:${'a'.repeat(64)}`;

test.each([
  ['nginx', { registry: 'docker.io', repository: 'library/nginx', tag: 'latest' }],
  ['team/web:1.0', { registry: 'docker.io', repository: 'team/web', tag: '1.0' }],
  ['localhost/a', { registry: 'localhost', repository: 'a', tag: 'latest' }],
  [`registry:5000/a/b:v1@${digest}`, { registry: 'registry:5000', repository: 'a/b', tag: 'v1', digest }],
  ['[::1]:5000/a', { registry: '[::1]:5000', repository: 'a', tag: 'latest' }],
])('%s is read as a runtime reads it', (text, reference) => {
  expect(parseReference(text)).toEqual(reference);
});

test.each([
  '',
  'example.com/A',
  'example.com/a/../b',
  'example.com/a?x',
  'example.com/a@sha256:short',
  'user@example.com/a',
])('%j is no reference', (text) => {
  expect(() => parseReference(text)).toThrow('is no reference');
});

test.each([
  ['registry://ghcr.io/kubewarden/policies/cel-policy:v1.4.0', true],
  [`mirror.example.com:5000/ghcr/kubewarden/policies/cel-policy@${digest}`, true],
  ['ghcr.io/kubewarden/policies/cel-policy-fork:v1', false],
  ['ghcr.io/someone/policies/cel-policy:v1', false],
  ['https://example.com/kubewarden/policies/cel-policy', false],
])('%s is the CEL policy: %s', (module, expected) => {
  expect(isCelPolicy(module)).toBe(expected);
});

test("logins are found under each of Docker's spellings", async () => {
  const auths = {
    'https://index.docker.io/v1/': { auth: 'YTpi' },
    'Registry.example.com:443': { username: 'c', password: 'd' },
    other: {},
  };
  expect((await accessFrom(undefined, { auths })).logins).toEqual({
    'registry-1.docker.io': 'YTpi',
    'registry.example.com': 'Yzpk',
  });
});
