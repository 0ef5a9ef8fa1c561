import { ANNOTATIONS } from '../api/keys.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { UntypedObject } from '../kube/object.ts';
import type { Situation } from './situation.ts';

/**
 * A policy as it acts on one template. A Lazy one acts as it did when the template last changed, which the binding
 * records. It does not act at all, and undefined is given, on a template that has not changed since it came.
 */
export function activePolicy(
  policy: Policy,
  template: UntypedObject,
  revision: string,
  situation: Situation,
): Policy | undefined {
  if (policy.spec.activationPreference !== 'Lazy') return policy;
  const { binding, works } = situation;
  const revisions = works
    .filter(({ metadata }) => !metadata.annotations?.[ANNOTATIONS.dependency])
    .map(({ metadata }) => metadata.annotations?.[ANNOTATIONS.templateRevision]);

  if (!binding?.spec.placement) {
    // Both are stored in one etcd, so their versions are in the order of their writes.
    const isOlder = BigInt(template.metadata.resourceVersion ?? 0) < BigInt(situation.editedAt(policy));
    // If the binding was lost, so was the record of which edits are still waiting.
    const isUnchanged = revisions.length > 0 ? revisions.includes(revision) : isOlder;
    return isUnchanged ? undefined : policy;
  }
  // Only the Works know the revision if the policy has just become Lazy, and only the binding while there are none.
  const recorded = binding.metadata.annotations?.[ANNOTATIONS.templateRevision];
  if (!(recorded ? [recorded] : revisions).includes(revision)) return policy;
  const { placement, failover, propagateDeps, conflictResolution, preserveResourcesOnDeletion, suspension } =
    binding.spec;
  return {
    ...policy,
    spec: {
      ...policy.spec,
      placement,
      failover,
      propagateDeps,
      conflictResolution,
      preserveResourcesOnDeletion,
      suspension,
    },
  };
}
