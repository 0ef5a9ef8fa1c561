import type { Cluster } from '../api/cluster/cluster.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Binding } from '../api/work/binding.ts';
import type { Work } from '../api/work/work.ts';
import { memberOf, templateOf } from '../delivery/names.ts';
import type { RemovalGate } from '../delivery/removal-gate.ts';
import { writeWork } from '../delivery/writer.ts';
import type { Clock } from '../kube/clock.ts';
import type { Namespace } from '../kube/kinds.ts';
import { groupKind, isBeingDeleted, timestamp } from '../kube/object.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Informer } from '../runtime/informer.ts';
import type { LoopContext } from '../runtime/loop.ts';
import type { Index } from '../runtime/store.ts';
import { draftBindingStatus } from './binding-status.ts';
import type { Bindings } from './bindings.ts';
import { sumDeploymentStatus } from './deployment-status.ts';
import { claimOf } from './match.ts';
import { planTemplate, type Plan } from './plan.ts';
import { reportOf } from './reports.ts';
import type { Sources } from './sources.ts';

/** What dispatch reads and writes. */
export interface Dispatcher {
  fleet: Connection;
  clock: Clock;
  sources: Sources;
  bindings: Bindings;
  gate: RemovalGate;
  policies: Informer<Policy>;
  clusterPolicies: Informer<Policy>;
  clusters: Informer<Cluster>;
  namespaces: Informer<Namespace>;
  works: Informer<Work>;
  worksOf: Index<Work>;
}

const UNWATCHED_RECHECK_MS = 60_000;

/** Brings one template's binding, Works and status in line with it, its policy and the fleet. */
export async function reconcileTemplate(
  identity: string,
  dispatcher: Dispatcher,
  context: LoopContext,
): Promise<void> {
  const { fleet, sources, bindings, policies, clusterPolicies, clusters, worksOf } = dispatcher;
  const [template, ...otherVersions] = await sources.read(identity);
  if (!template) return removeIfGone(identity, dispatcher, context);
  if (isBeingDeleted(template)) return;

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

  let binding = stored;
  if (typeof plan.placedBy === 'object')
    binding = await bindings.write(plan.template, plan.placedBy, plan.targets, stored);
  if (plan.placedBy !== 'nothing') {
    await writeWorks(plan, dispatcher);
    await removeStrays(identity, plan, dispatcher);
  }
  if (binding && plan.placedBy === 'default') await bindings.delete(binding);
  else if (binding) await reportStatus(binding, plan, dispatcher);
}

/** One member's failure does not keep the others' Works from being written. */
async function writeWorks(plan: Plan, { fleet, works, namespaces }: Dispatcher): Promise<void> {
  // A namespace that is missing or terminating brings every template back here when it has been made.
  const writable = plan.works.filter(({ metadata }) => {
    const namespace = namespaces.get(metadata.namespace ?? '');
    return namespace && !isBeingDeleted(namespace);
  });
  await settle(writable.map((work) => writeWork(fleet.client, work, works.get(work.metadata))));
}

async function removeStrays(identity: string, plan: Plan, dispatcher: Dispatcher): Promise<void> {
  const wanted = new Set(plan.targets.map(({ name }) => name));
  const strays = dispatcher
    .worksOf(identity)
    .filter(({ metadata }) => !wanted.has(memberOf(metadata.namespace) ?? ''));
  await settle(
    strays.map((work) =>
      dispatcher.gate.remove({ work, cause: 'PlacementChanged', preserve: isPreserved(work, dispatcher) }),
    ),
  );
}

/** A template that is not in the cache may be new, or of a version that is not watched. Only the fleet API knows. */
async function removeIfGone(
  identity: string,
  dispatcher: Dispatcher,
  { requeueAfter }: LoopContext,
): Promise<void> {
  const { bindings, gate, worksOf } = dispatcher;
  const [template] = worksOf(identity).flatMap((work) => templateOf(work) ?? []);
  if (template && !(await gate.isGone(template))) return requeueAfter(UNWATCHED_RECHECK_MS);

  await settle(
    worksOf(identity).map((work) =>
      gate.remove({ work, cause: 'TemplateDeleted', preserve: isPreserved(work, dispatcher) }),
    ),
  );
  // With no Works, nothing was asked of the fleet API; the garbage collector then takes the binding.
  const binding = template && bindings.of(identity);
  if (binding) await bindings.delete(binding);
}

/** The policy is asked too, because it may have been told to preserve only a moment before the deletion. */
function isPreserved(work: Work, { policies, clusterPolicies }: Dispatcher): boolean {
  const claim = claimOf(work);
  const policy = claim && (claim.namespace ? policies : clusterPolicies).get(claim);
  return policy?.spec.preserveResourcesOnDeletion ?? false;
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

/** Waits for all, so that no write outlives its reconcile, then throws the first failure. */
async function settle(writes: Promise<void>[]): Promise<void> {
  const failure = (await Promise.allSettled(writes)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
