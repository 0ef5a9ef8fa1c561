import { ANNOTATIONS } from '../api/keys.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Binding } from '../api/work/binding.ts';
import type { Work } from '../api/work/work.ts';
import type { KubeObject, ObjectName } from '../kube/object.ts';
import type { Cache } from '../runtime/store.ts';

export const NO_CLAIM = {
  [ANNOTATIONS.policyName]: undefined,
  [ANNOTATIONS.policyNamespace]: undefined,
  [ANNOTATIONS.clusterPolicyName]: undefined,
};

/** The annotations that record a policy's claim. They go on the binding and the Works, never on the template. */
export function claimAnnotations({ metadata: { name, namespace } }: Policy): Record<string, string> {
  return namespace
    ? { [ANNOTATIONS.policyNamespace]: namespace, [ANNOTATIONS.policyName]: name }
    : { [ANNOTATIONS.clusterPolicyName]: name };
}

export function claimOf(object: KubeObject | undefined): ObjectName | undefined {
  const annotations = object?.metadata.annotations ?? {};
  const name = annotations[ANNOTATIONS.policyName] ?? annotations[ANNOTATIONS.clusterPolicyName];
  return name === undefined ? undefined : { name, namespace: annotations[ANNOTATIONS.policyNamespace] };
}

/** The policy that has a template. The Works say so too, for when the binding is lost. */
export function lastClaim({
  binding,
  works,
}: {
  binding: Binding | undefined;
  works: Work[];
}): ObjectName | undefined {
  return claimOf(binding ?? works.find((work) => claimOf(work)));
}

/** The policy that claims a Work, if it still exists. */
export function policyClaiming(
  work: Work,
  caches: Record<'policies' | 'clusterPolicies', Cache<Policy>>,
): Policy | undefined {
  const claim = claimOf(work);
  return claim && (claim.namespace ? caches.policies : caches.clusterPolicies).get(claim);
}

/** The policy is asked too, because it may have been told to preserve only a moment before a deletion. */
export function isPreserved(
  work: Work,
  caches: Record<'policies' | 'clusterPolicies', Cache<Policy>>,
): boolean {
  return policyClaiming(work, caches)?.spec.preserveResourcesOnDeletion ?? false;
}
