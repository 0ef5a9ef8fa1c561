import type { Target } from '../api/work/binding.ts';
import { identityOf, refOf } from '../delivery/names.ts';
import { valueAt } from '../kube/json.ts';
import { groupKind, type UntypedObject } from '../kube/object.ts';
import { divide } from './divide.ts';

// The field of `spec` that says how many pods run at once.
const COUNT_FIELDS = new Map([
  ['Deployment.apps', 'replicas'],
  ['ReplicaSet.apps', 'replicas'],
  ['StatefulSet.apps', 'replicas'],
  ['ReplicationController', 'replicas'],
  ['Job.batch', 'parallelism'],
]);

/** How many replicas there are to divide; undefined for a kind that has none. */
export function replicasOf(template: UntypedObject): number | undefined {
  if (groupKind(template) === 'Pod') return 1;
  const field = COUNT_FIELDS.get(groupKind(template));
  if (!field) return undefined;
  // A Job never runs more pods than it has completions, so a member beyond those would get nothing to do.
  return Math.min(Number(valueAt(template, 'spec', field) ?? 1), completionsOf(template) ?? Infinity);
}

export function scalesToZero(template: UntypedObject): boolean {
  return COUNT_FIELDS.get(groupKind(template)) === 'replicas';
}

/** The manifest with one member's share of the replicas. A Job's completions are shared out in proportion. */
export function withShare(manifest: UntypedObject, target: Target, targets: Target[]): UntypedObject {
  const field = COUNT_FIELDS.get(groupKind(manifest));
  if (!field || target.replicas === undefined) return manifest;
  const spec: Record<string, unknown> = { ...(manifest.spec as object), [field]: target.replicas };
  const completions = completionsOf(manifest);
  if (completions !== undefined) {
    const weights = new Map(targets.map(({ name, replicas }) => [name, replicas || 1]));
    spec.completions = divide(completions, weights, identityOf(refOf(manifest))).get(target.name);
  }
  return { ...manifest, spec };
}

function completionsOf(template: UntypedObject): number | undefined {
  const completions =
    groupKind(template) === 'Job.batch' ? valueAt(template, 'spec', 'completions') : undefined;
  return typeof completions === 'number' ? completions : undefined;
}
