import type { AnyPolicy } from '../api/admission/policies.ts';
import { hashJson } from '../kube/json.ts';
import { keyOf } from '../kube/object.ts';

// With `.kubewarden.admission` after it, a name must still be a DNS name.
const LONGEST_NAME = 230;

/** Tells a policy from all others, of any kind. */
export function policyKey({ kind, metadata }: Pick<AnyPolicy, 'kind' | 'metadata'>): string {
  return `${kind} ${keyOf(metadata)}`;
}

/** What Kubewarden calls a policy on its server and in its webhook. Two policies may have the same. */
export function usualName(policy: AnyPolicy): string {
  const { namespace, name } = policy.metadata;
  const parts = [
    namespace ? 'namespaced' : 'clusterwide',
    'policies' in policy.spec && 'group',
    namespace,
    name,
  ];
  const whole = parts.filter(Boolean).join('-');
  return whole.length > LONGEST_NAME ? withHash(whole, policy) : whole;
}

/** For a policy whose usual name is taken. */
export function ownName(policy: AnyPolicy): string {
  return withHash(usualName(policy), policy);
}

function withHash(name: string, policy: AnyPolicy): string {
  return `${name.slice(0, LONGEST_NAME - 11).replace(/[.-]+$/, '')}-${hashJson(policyKey(policy)).slice(0, 10)}`;
}

/** A policy as policies.yml has it. `granted` are the host capabilities of a namespaced one. */
export function entryOf({ metadata, spec }: AnyPolicy, granted: string[] = []): object {
  const hostCapabilities = metadata.namespace ? granted : ['*'];
  const common = {
    namespacedName: { Namespace: metadata.namespace ?? '', Name: metadata.name },
    policyMode: spec.mode,
    message: spec.message || undefined,
  };
  if ('policies' in spec) {
    const members = Object.entries(spec.policies).map(([name, member]) => [
      name,
      { ...member, hostCapabilities },
    ]);
    return { ...common, expression: spec.expression, policies: Object.fromEntries(members) as object };
  }
  const { module, mutating, settings, contextAwareResources, timeoutEvalSeconds } = spec;
  return {
    ...common,
    module,
    allowedToMutate: mutating,
    settings,
    contextAwareResources,
    timeoutEvalSeconds,
    hostCapabilities,
  };
}

export function isMutating({ spec }: AnyPolicy): boolean {
  return 'mutating' in spec && spec.mutating;
}
