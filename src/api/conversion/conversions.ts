import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { groupOf } from '../../kube/object.ts';
import { CORE_TABLES } from './core.ts';
import { KUBEADM_TABLES } from './kubeadm.ts';
import type { Path } from './paths.ts';
import type { Shape } from './remainder.ts';
import type { Schema } from './schema.ts';
import { oldSchema, type Table, type Version } from './table.ts';

export interface Side extends Shape {
  /** Where it names other objects by namespace. */
  references: Path[];
}

/** All that is needed to convert one kind. */
export interface Conversion extends Record<Version, Side> {
  table: Table;
}

// Deriving the schemas takes longer than most commands that import this, so it waits for the first use.
const CONVERSIONS = new Map(
  [...CORE_TABLES, ...KUBEADM_TABLES].map(([kind, table]) => {
    let conversion: Conversion | undefined;
    return [`${kind.kind}.${groupOf(kind.apiVersion)}`, () => (conversion ??= prepare(kind.crd(), table))];
  }),
);

/** Undefined for a kind that has one version, or the same fields in all. */
export function conversionOf(group: string, kind: string): Conversion | undefined {
  return CONVERSIONS.get(`${kind}.${group}`)?.();
}

function prepare({ spec }: CustomResourceDefinition, table: Table): Conversion {
  const schema = spec.versions[0]?.schema?.openAPIV3Schema as Schema;
  const references = table.flatMap(({ v1beta1, codec }) => (v1beta1 && codec.isReference ? [v1beta1] : []));
  // A version or a UID says nothing about the next object that a reference names.
  const whole = new Set([...references.map((path) => path.join('.')), 'status.nodeRef']);
  return {
    table,
    v1beta1: { schema: oldSchema(table, schema), whole, references },
    v1beta2: { schema, whole: new Set(), references: [] },
  };
}
