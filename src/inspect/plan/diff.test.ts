import { expect, test } from 'vitest';
import { diffObjects } from './diff.ts';

const of = (fields, kind = 'Widget') => ({ apiVersion: 'v1', kind, metadata: { name: 'x' }, ...fields });
const env = (...names) => ({ env: names.map((name) => ({ name, value: '1' })) });

test.each([
  ['a key with dots', { labels: {} }, { labels: { 'a.b/c': '1' } }, [{ path: 'labels["a.b/c"]', to: '1' }]],
  ['an item that is put first', env('b'), env('a', 'b'), [{ path: 'env[a]', to: { name: 'a', value: '1' } }]],
  [
    'items that only change places',
    env('a', 'b'),
    env('b', 'a'),
    [{ path: 'env', from: env('a', 'b').env, to: env('b', 'a').env }],
  ],
  [
    'items without names',
    { ports: [{ port: 1 }] },
    { ports: [{ port: 2 }] },
    [{ path: 'ports[0].port', from: 1, to: 2 }],
  ],
  ['a list of words', { args: ['a'] }, { args: ['b'] }, [{ path: 'args', from: ['a'], to: ['b'] }]],
  ['an empty map that comes', {}, { emptyDir: {} }, [{ path: 'emptyDir', to: {} }]],
  [
    'a value that becomes a map',
    { size: 1 },
    { size: { most: 1 } },
    [{ path: 'size', from: 1, to: { most: 1 } }],
  ],
])('the diff of %s names the field as a person would', (_what, before, after, expected) => {
  expect(diffObjects(of(before), of(after))).toEqual(expected);
});

test("a Secret's diff shows which keys change and its labels, and no value or annotation", () => {
  const secret = (value) =>
    of(
      {
        data: { [value]: value, same: value },
        metadata: { name: 'x', labels: { v: value }, annotations: { copy: value } },
      },
      'Secret',
    );
  expect(diffObjects(secret('old'), secret('new'))).toEqual([
    { path: 'metadata.labels.v', from: 'old', to: 'new' },
    { path: 'metadata.annotations.copy', from: '(hidden)', to: '(hidden)' },
    { path: 'data.old', from: '(hidden)' },
    { path: 'data.same', from: '(hidden)', to: '(hidden)' },
    { path: 'data.new', to: '(hidden)' },
  ]);
});
