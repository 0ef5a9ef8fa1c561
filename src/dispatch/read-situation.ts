import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Work } from '../api/work/work.ts';
import { identityOf, memberOf, refOf, templateOf } from '../delivery/names.ts';
import { definitionOf } from '../delivery/removal-gate.ts';
import { isBeingDeleted, keyOf, type KubeObject, type ObjectName } from '../kube/object.ts';
import { claimOf } from './claims.ts';
import { requirementsFor } from './dependencies.ts';
import { readTraits, type Traits } from './kinds.ts';
import { runsPods } from './pod-spec.ts';
import type { Situation } from './situation.ts';
import type { Dispatcher } from './state.ts';

const placeOf = (policy: ObjectName, member: string | undefined): string => `${member} ${keyOf(policy)}`;

/** Indexes the Works that run pods by their policy and member. One that is being removed counts no longer. */
export function byWorkloadPlace(work: Work): string[] {
  const [template, claim] = [templateOf(work), claimOf(work)];
  return template && claim && runsPods(template) && !isBeingDeleted(work)
    ? [placeOf(claim, memberOf(work.metadata.namespace))]
    : [];
}

/** Gathers from the caches all that a template's plan depends on. */
export async function readSituation(
  identity: string,
  versions: Situation['versions'],
  dispatcher: Dispatcher,
): Promise<Situation> {
  const { fleet, clock, bindings, policies, clusterPolicies, overrides, clusterOverrides, clusters } =
    dispatcher;
  const [first] = versions;
  const traits = new Map<string, Traits>();
  for (const version of versions) traits.set(version.apiVersion, await readTraits(fleet, version));

  const { namespace = '' } = first.metadata;
  const [binding, works, now] = [bindings.of(identity), dispatcher.worksOf(identity), clock.now()];
  return {
    versions,
    traits,
    policies: [...policies.list(namespace), ...clusterPolicies.list()],
    overrides: [...overrides.list(namespace), ...clusterOverrides.list()].filter(
      (policy) => !isBeingDeleted(policy),
    ),
    members: clusters.list().filter((cluster) => !isBeingDeleted(cluster)),
    binding,
    works,
    requirements: requirementsFor(refOf(first), binding, dispatcher),
    gettingKind: membersGettingKind(first, traits.get(first.apiVersion), dispatcher),
    unhealthySince: dispatcher.unhealthy.observe(identity, works, now),
    editedAt: (policy: Policy) => dispatcher.policyEdits.get(keyOf(policy.metadata)) ?? '0',
    hasWorkloadOf: (policy, member) =>
      dispatcher.works.index(byWorkloadPlace).has(placeOf(policy.metadata, member)),
    now,
  };
}

/** The CRD's binding names all its members at once. Their own reports come one by one, and the first would get it all. */
function membersGettingKind(
  template: KubeObject,
  traits: Traits | undefined,
  { bindings }: Dispatcher,
): Set<string> {
  const definition = traits?.custom && definitionOf({ ...refOf(template), plural: traits.plural });
  return new Set(definition && bindings.of(identityOf(definition))?.spec.clusters?.map(({ name }) => name));
}

/** A terminating namespace loses its policies and its templates in any order, and none of that is a placement. */
export function isOnItsWayOut(template: KubeObject, { namespaces }: Dispatcher): boolean {
  const namespace = namespaces.get(template.metadata.namespace ?? '');
  return isBeingDeleted(template) || (namespace !== undefined && isBeingDeleted(namespace));
}
