import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { apiVersionOf, NAMESPACE, objectsOf } from '../../../test/support/schema-objects.ts';
import { without } from '../../kube/json.ts';
import { BOOTSTRAP_KINDS, CONTROL_PLANE_KINDS } from '../kubeadm/kinds.ts';
import { ANNOTATIONS } from '../lifecycle/keys.ts';
import { CORE_KINDS } from '../lifecycle/kinds.ts';
import { convert, convertedVersions } from './index.ts';
import { fits } from './schema.ts';

const KEY = ANNOTATIONS.conversionData;
const RUNS = { seed: 11, numRuns: 100 };

const flip = (object) =>
  convert(
    object,
    object.apiVersion.replace(/\d$/, (digit) => 3 - digit),
    apiVersionOf,
  );
const contentOf = (object) => without(object, ['apiVersion', 'kind', 'metadata']);
const annotated = (object, text) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { [KEY]: text } },
});

/** The one thing that a round trip adds. */
function withNamespaces(object) {
  if (!object.apiVersion.endsWith('v1beta1')) return object;
  const isReference = /^(infrastructureRef|controlPlaneRef|configRef|remediationTemplate)$/;
  return JSON.parse(JSON.stringify(object), (key, value) =>
    isReference.test(key) ? { ...value, namespace: NAMESPACE } : value,
  );
}

describe.each([...CORE_KINDS, ...BOOTSTRAP_KINDS, ...CONTROL_PLANE_KINDS])('$kind', (kind) => {
  const crd = kind.crd();
  const versions = [...crd.spec.versions, ...convertedVersions(crd)];

  describe.each(versions)('at $name', (version) => {
    const other = versions.find((each) => each !== version);
    const objects = objectsOf(kind, version);

    test('converts to a valid object with the same metadata, and back without loss', () => {
      const property = fc.property(objects, (object) => {
        const converted = flip(object);
        const { annotations = {}, ...metadata } = converted.metadata;

        expect(fits(other.schema.openAPIV3Schema, contentOf(converted))).toBe(true);
        expect(metadata).toEqual(without(object.metadata, ['annotations']));
        expect(without(annotations, [KEY])).toEqual(object.metadata.annotations ?? {});
        expect(flip(converted)).toEqual(withNamespaces(object));
        expect(flip(flip(converted))).toEqual(converted);
      });
      fc.assert(property, RUNS);
    });

    test('converts the parts of objects that a server-side apply hands over', () => {
      const property = fc.property(objectsOf(kind, version, { partial: true }), (part) => {
        const bare = flip(without(part, ['metadata']));

        expect(without(bare.metadata, ['annotations'])).toEqual({});
        // The server prunes by which fields are there, and these must not depend on the metadata.
        const fieldsOf = (object) =>
          JSON.stringify(contentOf(object), (key, value) => (key === 'namespace' ? undefined : value));
        expect(fieldsOf(bare)).toBe(fieldsOf(flip(part)));
      });
      fc.assert(property, RUNS);
    });

    test('keeps an edit, whatever the annotation remembers from before it', () => {
      const property = fc.property(
        objectsOf(kind, other),
        objects,
        fc.infiniteStream(fc.boolean()),
        (before, changes, coin) => {
          const shown = flip(before);
          const edited = { ...shown, ...mixed(contentOf(shown), contentOf(changes), coin) };

          const converted = flip(edited);

          expect(contentOf(flip(converted))).toEqual(contentOf(withNamespaces(edited)));
          // The edit must also be in the fields, where the controllers see it, and not only in the annotation.
          const spoken = (object) => withoutEmpties(flip(annotated(object, '')).spec);
          expect(spoken(converted)).toEqual(spoken(flip(annotated(edited, ''))));
        },
      );
      fc.assert(property, RUNS);
    });

    test('takes a damaged annotation for none', () => {
      const entry = fc.record({
        path: fc.oneof(fc.constantFrom('', 'spec', 'metadata.name', 'kind', '__proto__.x'), fc.jsonValue()),
        value: fc.oneof(fc.string(), fc.constant(null), fc.array(fc.nat())),
      });
      const damaged = fc.oneof(
        fc.string(),
        fc.json(),
        fc.array(entry).map((entries) => JSON.stringify({ [other.name]: entries })),
      );
      const property = fc.property(objects, damaged, (object, text) => {
        expect(flip(annotated(object, text))).toEqual(flip(annotated(object, '')));
      });
      fc.assert(property, { ...RUNS, numRuns: 30 });
    });
  });
});

/** One object with some fields of another, at any depth. */
function mixed(own, other, coin) {
  const isObject = (value) => value?.constructor === Object;
  const keys = [...new Set([...Object.keys(own), ...Object.keys(other)])];
  const pick = (key) => {
    if (isObject(own[key]) && isObject(other[key])) {
      return mixed(own[key], other[key], coin);
    }
    const side = coin.next().value && coin.next().value ? other : own;
    return Object.hasOwn(side, key) ? side[key] : undefined;
  };
  return Object.fromEntries(keys.map((key) => [key, pick(key)]).filter(([, value]) => value !== undefined));
}

function withoutEmpties(value) {
  return JSON.parse(JSON.stringify(value ?? {}), (_key, field) =>
    field?.constructor === Object && Object.keys(field).length === 0 ? undefined : field,
  );
}
