import type { Policy } from '../api/policy/propagation-policy.ts';
import type { ResourceSelector } from '../api/policy/shared.ts';
import { compareText } from '../kube/json.ts';
import { isBeingDeleted, keyOf, type KubeObject, type ObjectName } from '../kube/object.ts';
import { matchesLabels } from '../kube/selectors.ts';

/** A template and the policy that places it. */
export interface Match<T> {
  template: T;
  policy: Policy;
}

const NO_MATCH = 0;
const BY_KIND = 1;
const BY_LABELS = 2;
const BY_NAME = 3;

/**
 * The policy for a template, given as it reads at each watched version. A PropagationPolicy beats a cluster one;
 * then the higher priority wins, then the closer selector, then the first name. But the policy that has the
 * template keeps it for as long as it matches, unless a stronger one preempts.
 */
export function choosePolicy<T extends KubeObject>(
  versions: T[],
  policies: Policy[],
  claim: ObjectName | undefined,
): Match<T> | undefined {
  const matches = versions
    .flatMap((template) =>
      policies.map((policy) => ({ template, policy, closeness: closenessOf(policy, template) })),
    )
    .filter(({ closeness }) => closeness !== NO_MATCH);
  const ranked = matches.toSorted(
    (left, right) =>
      advantage(right.policy, left.policy) ||
      right.closeness - left.closeness ||
      compareText(left.policy.metadata.name, right.policy.metadata.name) ||
      compareText(left.template.apiVersion, right.template.apiVersion),
  );
  const holder = claim && ranked.find(({ policy }) => keyOf(policy.metadata) === keyOf(claim));
  const preemptor =
    holder &&
    ranked.find(({ policy }) => policy.spec.preemption === 'Always' && advantage(policy, holder.policy) > 0);
  const best = preemptor ?? holder ?? ranked[0];
  return best && { template: best.template, policy: best.policy };
}

function advantage(policy: Policy, other: Policy): number {
  return (
    Number(isNamespaced(policy)) - Number(isNamespaced(other)) || policy.spec.priority - other.spec.priority
  );
}

function isNamespaced(policy: KubeObject): boolean {
  return policy.metadata.namespace !== undefined;
}

/** How closely a policy of any kind selects a template; zero if it does not. With no selectors it selects all. */
export function closenessOf(
  policy: KubeObject & { spec: { resourceSelectors?: ResourceSelector[] | undefined } },
  template: KubeObject,
): number {
  if (isBeingDeleted(policy)) return NO_MATCH;
  if (isNamespaced(policy) && policy.metadata.namespace !== template.metadata.namespace) return NO_MATCH;
  const { resourceSelectors = [] } = policy.spec;
  if (resourceSelectors.length === 0) return BY_KIND;
  return Math.max(...resourceSelectors.map((selector) => selects(selector, template)));
}

function selects(selector: ResourceSelector, { apiVersion, kind, metadata }: KubeObject): number {
  if (selector.apiVersion !== apiVersion || selector.kind !== kind) return NO_MATCH;
  if (selector.namespace && selector.namespace !== metadata.namespace) return NO_MATCH;
  if (selector.name) return selector.name === metadata.name ? BY_NAME : NO_MATCH;
  if (!selector.labelSelector) return BY_KIND;
  return matchesLabels(selector.labelSelector, metadata.labels) ? BY_LABELS : NO_MATCH;
}
