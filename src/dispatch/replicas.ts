import type { Target } from '../api/work/binding.ts';
import { identityOf, refOf } from '../delivery/names.ts';
import { valueAt } from '../kube/json.ts';
import { groupKind, type UntypedObject } from '../kube/object.ts';
import type { Traits } from './kinds.ts';
import { divide } from './scheduling/divide.ts';

/** How many replicas there are to divide; undefined for a kind that has none. */
export function replicasOf(template: UntypedObject, { replicasPath, custom }: Traits): number | undefined {
  if (isIndivisible(template)) return 1;
  const count = replicasPath && (valueAt(template, ...replicasPath) ?? (custom ? undefined : 1));
  if (typeof count !== 'number' || !Number.isInteger(count) || count < 0) return undefined;
  // A Job never runs more pods than it has completions, so a member beyond those would get nothing to do.
  return Math.min(count, completionsOf(template) ?? Infinity);
}

/** Each member's part of an Indexed Job would start from index 0. */
function isIndivisible(template: UntypedObject): boolean {
  const isIndexed =
    groupKind(template) === 'Job.batch' && valueAt(template, 'spec', 'completionMode') === 'Indexed';
  return isIndexed || groupKind(template) === 'Pod';
}

export function scalesToZero(template: UntypedObject, { replicasPath }: Traits): boolean {
  return replicasPath !== undefined && groupKind(template) !== 'Job.batch';
}

/** Each target's manifest, with its share of the replicas. `sent` gives the manifest that a member has now. */
export function withShares(
  manifest: UntypedObject,
  { replicasPath }: Traits,
  targets: Target[],
  sent: (member: string) => UntypedObject | undefined,
): Map<string, UntypedObject> {
  const completions = shareCompletions(manifest, targets, sent);
  return new Map(
    targets.map(({ name, replicas }) => {
      if (!replicasPath || replicas === undefined || isIndivisible(manifest)) return [name, manifest];
      const share = withValue(manifest, replicasPath, replicas);
      return [name, completions ? withValue(share, ['spec', 'completions'], completions.get(name)) : share];
    }),
  );
}

/** A Job's completions go in proportion to its replicas. They cannot change, so shares that were sent stand. */
function shareCompletions(
  manifest: UntypedObject,
  targets: Target[],
  sent: (member: string) => UntypedObject | undefined,
): Map<string, number> | undefined {
  const total = completionsOf(manifest);
  if (total === undefined) return undefined;
  const standing = new Map(
    targets.map(({ name }) => [name, Number(valueAt(sent(name), 'spec', 'completions'))]),
  );
  if ([...standing.values()].reduce((sum, share) => sum + share, 0) === total) return standing;
  return divide(
    total,
    new Map(targets.map(({ name, replicas }) => [name, replicas || 1])),
    identityOf(refOf(manifest)),
  );
}

export function completionsOf(template: UntypedObject): number | undefined {
  const completions =
    groupKind(template) === 'Job.batch' ? valueAt(template, 'spec', 'completions') : undefined;
  return typeof completions === 'number' ? completions : undefined;
}

/** A copy of an object with one nested field set. */
export function withValue<T>(root: T, [key, ...rest]: string[], value: unknown): T {
  return (key === undefined ? value : { ...root, [key]: withValue(valueAt(root, key), rest, value) }) as T;
}
