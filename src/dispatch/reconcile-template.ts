import type { Binding } from '../api/work/binding.ts';
import { memberOf, refOf, workNameFor } from '../delivery/names.ts';
import { compareText } from '../kube/json.ts';
import { groupKind, isBeingDeleted, timestamp, type KubeObject } from '../kube/object.ts';
import type { LoopContext } from '../runtime/loop.ts';
import { draftBindingStatus, draftStuckDeletion } from './binding-status.ts';
import { sumDeploymentStatus } from './deployment-status.ts';

import { planTemplate, type Plan, type Situation } from './plan.ts';
import { blockedReport, reportOf } from './reports.ts';
import type { Dispatcher } from './state.ts';
import { removeIfGone, restoreWorks, writeWorks } from './works.ts';

const UNWATCHED_RECHECK_MS = 60_000;

/** Brings one template's binding, Works and status in line with it, its policy and the fleet. */
export async function reconcileTemplate(
  identity: string,
  dispatcher: Dispatcher,
  { requeueAfter }: LoopContext,
): Promise<void> {
  const { sources, bindings, teardowns, overrideFailures } = dispatcher;
  const [template, ...otherVersions] = await sources.read(identity);
  if (!template) {
    teardowns.forget(identity);
    overrideFailures.delete(identity);
    if (!(await removeIfGone(identity, dispatcher))) requeueAfter(UNWATCHED_RECHECK_MS);
    return;
  }
  if (isOnItsWayOut(template, dispatcher)) return awaitDeletion(identity, template, dispatcher);

  const situation = await situationOf(identity, [template, ...otherVersions], dispatcher);
  const plan = planTemplate(situation);
  overrideFailures.set(identity, plan.failures);
  const delay = teardowns.delayFor(identity, plan, situation);
  if (delay > 0) return requeueAfter(delay);

  const { policy, everywhere } = plan;
  const binding =
    policy && !everywhere
      ? await bindings.write(plan.template, policy, plan.targets, situation.binding)
      : situation.binding;
  await writeWorks(identity, plan, dispatcher);
  if (binding) await (everywhere ? bindings.delete(binding) : reportStatus(binding, plan, dispatcher));
}

async function situationOf(
  identity: string,
  versions: Situation['versions'],
  dispatcher: Dispatcher,
): Promise<Situation> {
  const { fleet, bindings, policies, clusterPolicies, overrides, clusterOverrides, clusters, worksOf } =
    dispatcher;
  const { namespace = '' } = versions[0].metadata;
  const { plural } = await fleet.client.discovery.resolve(versions[0]);
  return {
    versions,
    plural,
    policies: [...policies.list(namespace), ...clusterPolicies.list()],
    overrides: [...overrides.list(namespace), ...clusterOverrides.list()].filter(
      (policy) => !isBeingDeleted(policy),
    ),
    members: clusters.list().filter((cluster) => !isBeingDeleted(cluster)),
    binding: bindings.of(identity),
    works: worksOf(identity),
  };
}

/** A terminating namespace loses its policies and its templates in any order, and none of that is a placement. */
function isOnItsWayOut(template: KubeObject, { namespaces }: Dispatcher): boolean {
  const namespace = namespaces.get(template.metadata.namespace ?? '');
  return isBeingDeleted(template) || (namespace !== undefined && isBeingDeleted(namespace));
}

async function awaitDeletion(identity: string, template: KubeObject, dispatcher: Dispatcher): Promise<void> {
  dispatcher.overrideFailures.set(identity, []);
  await restoreWorks(identity, dispatcher);
  const binding = dispatcher.bindings.of(identity);
  if (binding) {
    await dispatcher.bindings.updateStatus(binding, (status) => draftStuckDeletion(template, status));
  }
}

async function reportStatus(binding: Binding, plan: Plan, dispatcher: Dispatcher): Promise<void> {
  const { fleet, clock, sources, bindings, works } = dispatcher;
  const { template } = plan;
  const reports = [
    ...plan.works.map((work) =>
      reportOf(memberOf(work.metadata.namespace) ?? '', work, works.get(work.metadata)),
    ),
    ...plan.failures.map((failure) =>
      blockedReport(failure, works.get(workNameFor(failure.member, refOf(template)))),
    ),
  ].toSorted((left, right) => compareText(left.clusterName, right.clusterName));
  await bindings.updateStatus(binding, (status) =>
    draftBindingStatus(binding, plan, reports, status, fleet.events),
  );
  if (groupKind(template) !== 'Deployment.apps') return;
  await sources.updateStatus(template, (status) =>
    status.assign({ ...sumDeploymentStatus(template, reports, status.value, timestamp(clock.now())) }),
  );
}
