import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { markAsOurs, revisionOf } from './identity.ts';
import { formatTemplateRef, identityOf, parseIdentity, templateOf, uniqueName } from './names.ts';

const SEEDED = { seed: 2, numRuns: 500 };
const name = fc
  .oneof(fc.stringMatching(/^[aA.: -]{1,4}$/), fc.string({ minLength: 1, maxLength: 300, unit: 'grapheme' }))
  .filter((text) => !text.includes('/'));
const ref = fc.record({
  apiVersion: fc.constantFrom('v1', 'a.test/v1', 'b.test/v1'),
  kind: fc.constantFrom('Role', 'Widget'),
  namespace: fc.constantFrom(undefined, 'a', 'a-a'),
  name,
});

test("copies carry a Work's name and a revision, so both must stay the same in every release", () => {
  const manifest = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: 'shop', name: 'settings' },
    data: { b: '2', a: '1' },
  };
  expect(uniqueName({ apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'default', name: 'hello' })).toBe(
    'hello-59a7ba4a2b07a6c34dfa',
  );
  expect(revisionOf(markAsOurs(manifest, { fleetId: 'any', work: { name: 'any' } }))).toBe(
    'aeefba6fa94e05a8099e',
  );
});

test('every object gets a valid name of its own, the same at every version of its kind', () => {
  fc.assert(
    fc.property(fc.uniqueArray(ref, { selector: (value) => JSON.stringify(value) }), (refs) => {
      const names = refs.map(uniqueName);
      expect(new Set(names).size).toBe(refs.length);
      expect(names.filter((text) => !/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(text))).toEqual([]);
      expect(
        refs.map((value) => uniqueName({ ...value, apiVersion: value.apiVersion.replace('v1', 'v2') })),
      ).toEqual(names);
    }),
    SEEDED,
  );
});

test('a template is read back from its Work and from its identity, whatever its name', () => {
  fc.assert(
    fc.property(ref, (value) => {
      const template = { ...value, plural: 'things' };
      expect(
        templateOf({ metadata: { annotations: { 'fleetkeel.io/template': formatTemplateRef(template) } } }),
      ).toEqual(template);
      expect(parseIdentity(identityOf(value))).toMatchObject({
        namespace: value.namespace,
        name: value.name,
      });
    }),
    SEEDED,
  );
});
