import { expect, test } from 'vitest';
import { parseImageName } from './reference.ts';

test.each([
  ['web', 'docker.io/library/web:latest'],
  ['team/web:1.0', 'docker.io/team/web:1.0'],
  ['docker.io/web:V1', 'docker.io/library/web:V1'],
  ['localhost/fleetkeel:0.1.0', 'localhost/fleetkeel:0.1.0'],
  ['registry:5000/a/b__c', 'registry:5000/a/b__c:latest'],
])('%s is %s to the kubelet', (text, name) => {
  expect(parseImageName(text)).toEqual({ name, tag: name.split(':').at(-1) });
});

test.each([
  '',
  'Web',
  'web:',
  'a b',
  '../web',
  'a//b',
  'web:-1',
  `web@sha256:${'0'.repeat(64)}`,
  'a'.repeat(256),
])('"%s" is refused', (text) => {
  expect(() => parseImageName(text)).toThrow('cannot name an image');
});
