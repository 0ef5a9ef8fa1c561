import type { Work } from '../api/work/work.ts';
import { memberOf, templateOf } from '../delivery/names.ts';
import type { Removal } from '../delivery/removal-gate.ts';
import { writeWork } from '../delivery/writer.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { claimOf } from './match.ts';
import type { Plan } from './plan.ts';
import type { Dispatcher } from './state.ts';

/** Writes the plan's Works, then removes the template's others. One member's failure holds up no other's Work. */
export async function writeWorks(identity: string, plan: Plan, dispatcher: Dispatcher): Promise<void> {
  const { fleet, works, worksOf } = dispatcher;
  const writable = [...(plan.frozen ? [] : plan.works), ...plan.held].filter((work) =>
    canWrite(work, dispatcher),
  );
  await settle(writable.map((work) => writeWork(fleet.client, work, works.get(work.metadata))));
  await restoreWorks(identity, dispatcher);
  // What a failed override keeps from its new member must not leave its old one.
  if (plan.frozen || plan.held.length < plan.failures.length) return;
  const wanted = new Set(plan.targets.map(({ name }) => name));
  const strays = worksOf(identity).filter(({ metadata }) => !wanted.has(memberOf(metadata.namespace) ?? ''));
  await removeWorks(strays, 'PlacementChanged', dispatcher, plan.policy?.spec.preserveResourcesOnDeletion);
}

/** Makes again, as they were, the template's Works that were deleted by hand and are still missing. */
export async function restoreWorks(identity: string, dispatcher: Dispatcher): Promise<void> {
  const { fleet, clusters, works, lostWorks } = dispatcher;
  for (const work of lostWorks.of(identity)) {
    const cluster = clusters.get(memberOf(work.metadata.namespace) ?? '');
    if (cluster && !isBeingDeleted(cluster) && !works.get(work.metadata)) {
      if (!canWrite(work, dispatcher)) continue;
      await writeWork(fleet.client, work, undefined);
    }
    lostWorks.forget(identity, work);
  }
}

/** A template that is not in the cache may be new, or of a version that is not watched. Says whether it is gone. */
export async function removeIfGone(identity: string, dispatcher: Dispatcher): Promise<boolean> {
  const { bindings, gate, worksOf } = dispatcher;
  await restoreWorks(identity, dispatcher);
  const [template] = worksOf(identity).flatMap((work) => templateOf(work) ?? []);
  // With no Works there is nothing to remove, and the garbage collector takes the binding.
  if (!template) return true;
  if (!(await gate.isGone(template))) return false;

  const binding = bindings.of(identity);
  const isOrphaned = binding !== undefined && (await bindings.isOrphaned(binding));
  await removeWorks(worksOf(identity), isOrphaned ? 'Orphaned' : 'TemplateDeleted', dispatcher);
  if (binding) await bindings.delete(binding);
  return true;
}

function removeWorks(
  works: Work[],
  cause: Removal['cause'],
  dispatcher: Dispatcher,
  preserve = false,
): Promise<void> {
  return settle(
    works.map((work) =>
      dispatcher.gate.remove({ work, cause, preserve: preserve || isPreserved(work, dispatcher) }),
    ),
  );
}

/** The policy is asked too, because it may have been told to preserve only a moment before the deletion. */
function isPreserved(work: Work, { policies, clusterPolicies }: Dispatcher): boolean {
  const claim = claimOf(work);
  const policy = claim && (claim.namespace ? policies : clusterPolicies).get(claim);
  return policy?.spec.preserveResourcesOnDeletion ?? false;
}

/** A member's namespace that is missing or terminating brings every template back when it has been made. */
function canWrite({ metadata }: Work, { namespaces }: Dispatcher): boolean {
  const namespace = namespaces.get(metadata.namespace ?? '');
  return namespace !== undefined && !isBeingDeleted(namespace);
}

/** Waits for all, so that no write outlives its reconcile, then throws the first failure. */
async function settle(writes: Promise<void>[]): Promise<void> {
  const failure = (await Promise.allSettled(writes)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
