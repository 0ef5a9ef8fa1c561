import * as fc from 'fast-check';

// Objects for property tests, made from a CRD's schema. Their values come from small sets, so that two fields or two
// objects often agree, which is where conversion can go wrong.

export const NAMESPACE = 'team';

const WORDS = ['a', 'b', 'Ready', 'v1.34.1', '__proto__', 'é"\n'];
const DURATIONS = ['0', '0s', '90s', '5m', '5m0s', '1h30m', '1.5h', '500ms'];
const CONDITIONS = [
  'Ready',
  'Available',
  'InfrastructureReady',
  'ControlPlaneAvailable',
  'MachinesReady',
  'Own',
];
const BY_NAME = {
  apiGroup: ['infrastructure.cluster.x-k8s.io', 'missing.example.com'],
  apiVersion: [
    'infrastructure.cluster.x-k8s.io/v1alpha1',
    'infrastructure.cluster.x-k8s.io/v1beta1',
    'missing.example.com/v1',
  ],
  namespace: [NAMESPACE],
  type: CONDITIONS,
};

/** Stands for the CRDs of a provider that has one group. */
export const apiVersionOf = ({ apiGroup }) =>
  apiGroup === 'infrastructure.cluster.x-k8s.io' ? `${apiGroup}/v1alpha1` : undefined;

/** They fit the schema's types, but not its rules. With `partial`, required fields may be missing. */
export function objectsOf(kind, { name, schema }, { partial = false } = {}) {
  const apiVersion = kind.apiVersion.replace(/[^/]+$/, name);
  const metadata = fc.record(
    {
      name: fc.constant('one'),
      namespace: fc.constant(NAMESPACE),
      labels: fc.constant({ tier: 'gold' }),
      annotations: fc.constant({ note: 'kept' }),
    },
    { requiredKeys: ['name', 'namespace'], noNullPrototype: true },
  );
  return fc
    .tuple(metadata, valuesOf(schema.openAPIV3Schema, '', partial))
    .map(([meta, content]) => ({ apiVersion, kind: kind.kind, metadata: meta, ...content }));
}

function valuesOf(schema, name, partial) {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema['x-kubernetes-int-or-string']) return fc.constantFrom(0, 1, '25%');
  if (schema.type === 'boolean') return fc.boolean();
  if (schema.type === 'integer') {
    const { minimum = 0, maximum = 2 ** 31 - 1 } = schema;
    return fc.constantFrom(minimum, minimum + 1, Math.min(300, maximum), maximum);
  }
  if (schema.type === 'string') {
    const isDuration = schema['x-kubernetes-validations']?.some(({ rule }) => rule.includes('duration('));
    return fc.constantFrom(...(isDuration ? DURATIONS : (BY_NAME[name] ?? WORDS)));
  }
  if (schema.type === 'array') return fc.array(valuesOf(schema.items, '', partial), { maxLength: 3 });
  if (schema.additionalProperties) {
    const entry = fc.tuple(fc.constantFrom(...WORDS), valuesOf(schema.additionalProperties, '', partial));
    return fc.array(entry, { maxLength: 3 }).map((entries) => Object.fromEntries(entries));
  }
  const fields = Object.entries(schema.properties ?? {});
  const required = partial ? [] : (schema.required ?? []);
  const model = Object.fromEntries(fields.map(([key, field]) => [key, valuesOf(field, key, partial)]));
  const keys = Object.keys(model);
  const only = (wanted) =>
    fc
      .tuple(...wanted.map((key) => model[key]))
      .map((values) => Object.fromEntries(wanted.map((key, index) => [key, values[index]])));
  // Nearly empty objects matter as much as full ones.
  return fc
    .oneof(fc.subarray(keys), fc.subarray(keys, { maxLength: Math.min(1, keys.length) }), fc.constant(keys))
    .chain((chosen) => only(keys.filter((key) => chosen.includes(key) || required.includes(key))));
}
