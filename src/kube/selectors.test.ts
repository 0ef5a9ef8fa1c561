import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { configMap, inNewNamespace, namesOf } from '../../test/support/kube-cluster.ts';
import { ConfigMap, matchesLabels } from './index.ts';
import { formatSelector, parseSelector } from './selectors.ts';

// Among them are the selector syntax's own words, and a name that every JavaScript object has.
const key = fc.constantFrom('app', 'example.test/tier', 'constructor', 'in');
const value = fc.constantFrom('web', 'notin', '');
const labels = fc.dictionary(key, value, { maxKeys: 3 });
const requirement = fc.oneof(
  fc.record({
    key,
    operator: fc.constantFrom('In', 'NotIn'),
    values: fc.array(value, { minLength: 1, maxLength: 3 }),
  }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);
const selector = fc.record(
  {
    matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
    matchExpressions: fc.array(requirement, { maxLength: 2 }),
  },
  { requiredKeys: [] },
);

describe('label selectors', () => {
  it('match here what they select on the API server', async () => {
    const { client, namespace } = await inNewNamespace();
    const objects = fc
      .sample(labels, { seed: 1, numRuns: 16 })
      .map((set, index) => configMap(`n${index + 10}`, {}, { labels: set }));
    await Promise.all(objects.map((object) => client.create(object)));
    await fc.assert(
      fc.asyncProperty(selector, async (chosen) => {
        const { items } = await client.list(ConfigMap, { namespace, labels: chosen, metadataOnly: true });
        expect(namesOf(items)).toEqual(
          namesOf(objects.filter(({ metadata }) => matchesLabels(chosen, metadata.labels))),
        );
      }),
      { seed: 2, numRuns: 150 },
    );
  });

  it('match an object without labels only if they ask for none', () => {
    expect([matchesLabels({}), matchesLabels({ matchLabels: { app: '' } })]).toEqual([true, false]);
  });

  it.each([
    { key: 'app', operator: 'In', values: ['a),b in (c'] },
    { key: '!app', operator: 'Exists' },
    { key: '', operator: 'Exists' },
    { key: 'app', operator: 'NotIn', values: [] },
    { key: 'app', operator: 'Equals', values: ['a'] },
  ])('are refused where the query would mean something else: %j', (expression) => {
    expect(() => formatSelector({ matchExpressions: [expression] })).toThrow(TypeError);
  });
});

it.each([
  ['a=b, c == d', { a: 'b', c: 'd' }, { a: 'b' }],
  ['a!=b', {}, { a: 'b' }],
  ['example.com/a in (b, c),!d', { 'example.com/a': 'c' }, { 'example.com/a': 'c', d: '' }],
  ['a notin (b),a', { a: 'c' }, {}],
  ['a=', { a: '' }, {}],
])('the text %s is read as a selector', (text, matching, other) => {
  expect([matching, other].map((some) => matchesLabels(parseSelector(text), some))).toEqual([true, false]);
});

it.each(['a>1', '!a=b', 'a in (b', '=b'])('the text %s is no selector', (text) => {
  expect(() => parseSelector(text)).toThrow('is not part of a label selector');
});
