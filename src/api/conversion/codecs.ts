import { compareText, isRecord, without } from '../../kube/json.ts';
import type { Fields } from './paths.ts';
import { RULES, withoutField, type Schema } from './schema.ts';
import { oldSchema, translate, type Codec, type Context, type Table, type Version } from './table.ts';

type Recode = NonNullable<Codec['v1beta1']>;

export const TEXT: Schema = { type: 'string' };

function ofObject(recode: (fields: Fields, context: Context) => unknown): Recode {
  return (value, context) => (isRecord(value) ? recode(value, context) : undefined);
}

function ofList(recode: (items: Fields[], context: Context) => unknown): Recode {
  return (value, context) => (Array.isArray(value) ? recode(value.filter(isRecord), context) : undefined);
}

function defined(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** A list whose items differ. */
export function each(table: Table): Codec {
  const towards = (version: Version): Recode =>
    ofList((items, context) => items.map((item) => translate(table, item, version, context)));
  return {
    v1beta1: towards('v1beta1'),
    v1beta2: towards('v1beta2'),
    // The API server refuses a rule on the items of a list that has no limit. This one is upstream's.
    schema: (list) => ({ maxItems: 100, ...list, items: oldSchema(table, list.items ?? {}) }),
  };
}

/**
 * A map in `v1beta1`, and in `v1beta2` a list by `name`, sorted so that the same map always gives the same list.
 * The map holds the field `only` of each item, or else all but the name. Of two items of a name, it has the last.
 */
export function byName(only?: string): Codec {
  return {
    v1beta1: ofList((items) =>
      Object.fromEntries(items.map((item) => [item.name, only ? item[only] : without(item, ['name'])])),
    ),
    v1beta2: ofObject((map) =>
      Object.keys(map)
        .toSorted(compareText)
        .map((name) => ({ name, ...(only ? { [only]: map[name] } : (map[name] as Fields)) })),
    ),
    schema: ({ description, maxItems, items = {} }) => ({
      type: 'object',
      description,
      maxProperties: maxItems,
      additionalProperties: (only && items.properties?.[only]) || withoutField(items, ['name']),
      [RULES]: items.properties?.name?.minLength
        ? [{ rule: "!('' in self)", message: 'a name cannot be empty' }]
        : undefined,
    }),
  };
}

const OBJECT_REFERENCE = {
  apiVersion: TEXT,
  kind: TEXT,
  name: TEXT,
  namespace: TEXT,
  uid: TEXT,
  resourceVersion: TEXT,
  fieldPath: TEXT,
};

// Not atomic, as it is upstream: an apply would take away the namespace that conversion fills in, every time.
function referenceSchema(current: Schema): Schema {
  const old = withoutField(current, ['apiGroup']);
  const apiVersion = {
    ...TEXT,
    maxLength: 317,
    [RULES]: [
      {
        rule: "self.matches('^[^/]{1,253}/[^/]+$')",
        message: 'must be a group and a version, such as infrastructure.cluster.x-k8s.io/v1beta1',
      },
    ],
  };
  const fieldPath = {
    ...TEXT,
    [RULES]: [{ rule: "self == ''", message: 'fieldPath is not supported: name a whole object' }],
  };
  return {
    ...old,
    properties: { ...OBJECT_REFERENCE, ...old.properties, apiVersion, fieldPath },
    required: ['apiVersion', 'kind', 'name'],
  };
}

/** To a provider's object. `v1beta2` has its group, and leaves the version to the label on its CRD. */
export const reference: Codec = {
  v1beta1: ofObject(({ apiGroup, kind, name }, { namespace, apiVersionOf }) => {
    const apiVersion =
      typeof apiGroup === 'string'
        ? (apiVersionOf({ apiGroup, kind: String(kind) }) ?? `${apiGroup}/v1beta1`)
        : undefined;
    return defined({ apiVersion, kind, name, namespace });
  }),
  v1beta2: ofObject(({ apiVersion, kind, name }) =>
    defined({ apiGroup: typeof apiVersion === 'string' ? apiVersion.split('/')[0] : undefined, kind, name }),
  ),
  schema: referenceSchema,
  isReference: true,
};

/** One that has an `apiVersion` in both. */
export const versionedReference: Codec = {
  v1beta1: ofObject((fields, { namespace }) => defined({ ...fields, namespace })),
  v1beta2: ofObject(({ apiVersion, kind, name }) => defined({ apiVersion, kind, name })),
  schema: (current) => {
    const old = referenceSchema(current);
    return { ...old, properties: { ...old.properties, ...current.properties } };
  },
  isReference: true,
};

export const nodeReference: Codec = {
  v1beta1: ofObject(({ name }) => defined({ apiVersion: 'v1', kind: 'Node', name })),
  v1beta2: ofObject(({ name }) => defined({ name })),
  schema: (current) => ({ ...current, properties: OBJECT_REFERENCE }),
};

/** A rollout strategy, whose type `v1beta1` may leave out. */
export const strategy: Codec = {
  v1beta2: ofObject((fields) => ({ ...fields, type: fields.type ?? 'RollingUpdate' })),
  schema: (current) => without(current, ['required']),
};

/** An enum with a value that `v1beta1` lacks. */
export function shownAs(value: string, old: string): Codec {
  return {
    v1beta1: (found) => (found === value ? old : found),
    schema: (current) => ({ ...current, enum: (current.enum ?? []).filter((other) => other !== value) }),
  };
}
