import type { Binding } from '../api/work/binding.ts';
import { memberOf } from '../delivery/names.ts';
import { sameJson } from '../kube/json.ts';
import { groupKind, isBeingDeleted, timestamp, type KubeObject } from '../kube/object.ts';
import type { LoopContext } from '../runtime/loop.ts';
import { draftBindingStatus, draftStuckDeletion } from './binding-status.ts';
import { sumDeploymentStatus } from './deployment-status.ts';
import { claimOf } from './match.ts';
import { planTemplate, type Plan } from './plan.ts';
import { reportOf } from './reports.ts';
import type { Dispatcher } from './state.ts';
import { removeIfGone, restoreWorks, writeWorks } from './works.ts';

const UNWATCHED_RECHECK_MS = 60_000;
const HAND_OVER_DELAY_MS = 2000;

/** Brings one template's binding, Works and status in line with it, its policy and the fleet. */
export async function reconcileTemplate(
  identity: string,
  dispatcher: Dispatcher,
  { requeueAfter }: LoopContext,
): Promise<void> {
  const { fleet, sources, bindings, policies, clusterPolicies, clusters, worksOf } = dispatcher;
  const [template, ...otherVersions] = await sources.read(identity);
  if (!template) {
    dispatcher.handOvers.delete(identity);
    if (!(await removeIfGone(identity, dispatcher))) requeueAfter(UNWATCHED_RECHECK_MS);
    return;
  }
  if (isOnItsWayOut(template, dispatcher)) return awaitDeletion(identity, template, dispatcher);

  const { plural } = await fleet.client.discovery.resolve(template);
  const stored = bindings.of(identity);
  const plan = planTemplate({
    versions: [template, ...otherVersions],
    plural,
    policies: [...policies.list(template.metadata.namespace ?? ''), ...clusterPolicies.list()],
    members: clusters.list().filter((cluster) => !isBeingDeleted(cluster)),
    binding: stored,
    works: worksOf(identity),
  });
  const wait = timeUntilHandOver(identity, plan, stored, dispatcher);
  if (wait > 0) return requeueAfter(wait);

  const { placedBy } = plan;
  const binding =
    typeof placedBy === 'object'
      ? await bindings.write(plan.template, placedBy, plan.targets, stored)
      : stored;
  await (placedBy === 'nothing'
    ? restoreWorks(identity, dispatcher)
    : writeWorks(identity, plan, dispatcher));
  if (binding) {
    await (placedBy === 'default' ? bindings.delete(binding) : reportStatus(binding, plan, dispatcher));
  }
}

/** A terminating namespace loses its policies and its templates in any order, and none of that is a placement. */
function isOnItsWayOut(template: KubeObject, { namespaces }: Dispatcher): boolean {
  const namespace = namespaces.get(template.metadata.namespace ?? '');
  return isBeingDeleted(template) || (namespace !== undefined && isBeingDeleted(namespace));
}

async function awaitDeletion(identity: string, template: KubeObject, dispatcher: Dispatcher): Promise<void> {
  await restoreWorks(identity, dispatcher);
  const binding = dispatcher.bindings.of(identity);
  if (binding) {
    await dispatcher.bindings.updateStatus(binding, (status) => draftStuckDeletion(template, status));
  }
}

/**
 * A teardown often deletes a policy a moment before its templates. If another policy took over at once, it
 * would send them to its own members, and have them deleted under its own rules.
 */
function timeUntilHandOver(
  identity: string,
  plan: Plan,
  binding: Binding | undefined,
  { handOvers, clock, worksOf }: Dispatcher,
): number {
  const [before, after] = [binding ?? worksOf(identity)[0], plan.works[0]].map(claimOf);
  if (plan.placedBy === 'nothing' || plan.works.length === 0 || !before || sameJson(before, after)) {
    handOvers.delete(identity);
    return 0;
  }
  const since = handOvers.get(identity) ?? clock.now();
  handOvers.set(identity, since);
  return since + HAND_OVER_DELAY_MS - clock.now();
}

async function reportStatus(binding: Binding, plan: Plan, dispatcher: Dispatcher): Promise<void> {
  const { fleet, clock, sources, bindings, works } = dispatcher;
  const { template } = plan;
  const reports = plan.works.map((work) =>
    reportOf(memberOf(work.metadata.namespace) ?? '', work, works.get(work.metadata)),
  );
  await bindings.updateStatus(binding, (status) =>
    draftBindingStatus(binding, plan, reports, status, fleet.events),
  );
  if (groupKind(template) !== 'Deployment.apps') return;
  await sources.updateStatus(template, (status) =>
    status.assign({ ...sumDeploymentStatus(template, reports, status.value, timestamp(clock.now())) }),
  );
}
