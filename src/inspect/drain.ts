import { isEnforcementKind } from '../api/admission/keys.ts';
import { Cluster, ClusterResourceBinding, ResourceBinding, Work } from '../api/index.ts';
import type { Binding } from '../api/work/binding.ts';
import { copyKey } from '../delivery/brake/batch.ts';
import { isAway } from '../delivery/member.ts';
import { executionNamespace, identityOf, templateOf, type ObjectRef } from '../delivery/names.ts';
import { expiriesOn } from '../dispatch/scheduling/taints.ts';
import type { Client } from '../kube/client.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { findCondition } from '../runtime/conditions.ts';
import { withoutManagedFields } from '../runtime/informer.ts';
import { holdsByCopy, readHolds } from './holds.ts';

/** A copy that a member being drained still has. */
export interface Remainder extends ObjectRef {
  /** `Kept` is as it should be. `Stuck` should leave, and will not without help. */
  state: 'Leaving' | 'Kept' | 'Stuck';
  message: string;
}

type Verdict = Pick<Remainder, 'state' | 'message'>;

/** What is left on a member, but for Namespaces and Works written by hand, which a drain does not touch. */
export async function readRemainders(fleet: Client, member: string, now: number): Promise<Remainder[]> {
  const transform = withoutManagedFields;
  const [cluster, works, bindings, clusterBindings, holds] = await Promise.all([
    fleet.get(Cluster, { name: member }),
    fleet.list(Work, { namespace: executionNamespace(member), transform }),
    fleet.list(ResourceBinding, { transform }),
    fleet.list(ClusterResourceBinding, { transform }),
    readHolds(fleet).then(holdsByCopy),
  ]);
  const byTemplate = new Map(
    [...bindings.items, ...clusterBindings.items].map((binding) => [
      identityOf(binding.spec.resource),
      binding,
    ]),
  );
  return works.items.flatMap((work) => {
    const template = templateOf(work);
    const binding = template && byTemplate.get(identityOf(template));
    if (!template || (!binding && !isBeingDeleted(work))) return [];
    const { apiVersion, kind, namespace, name } = template;
    const hold = holds.get(copyKey({ identity: identityOf(template), member }));
    const verdict: Verdict = hold
      ? { state: 'Stuck', message: `Its removal is held; see "fleetkeel removals show ${hold.name}"` }
      : verdictOn(work, binding, cluster, now);
    return { apiVersion, kind, namespace, name, ...verdict };
  });
}

function verdictOn(work: Work, binding: Binding | undefined, cluster: Cluster, now: number): Verdict {
  if (!binding || isBeingDeleted(work)) {
    return isAway(cluster)
      ? { state: 'Kept', message: 'It is removed when the member is back' }
      : { state: 'Leaving', message: 'It is being removed' };
  }
  const {
    clusters = [],
    gracefulEvictionTasks = [],
    requiredBy = [],
    placement = {},
    failover,
  } = binding.spec;
  const isHere = ({ name }: { name: string }): boolean => name === cluster.metadata.name;
  const evicted = findCondition(binding.status, 'Evicted');
  const scheduled = findCondition(binding.status, 'Scheduled');
  const task = gracefulEvictionTasks.find(({ fromCluster }) => isHere({ name: fromCluster }));

  if (task?.suppressDeletion) return { state: 'Kept', message: 'Its deletion is suppressed in its binding' };
  if (task) {
    return { state: 'Leaving', message: evicted?.message ?? 'It goes when its replacement is healthy' };
  }
  if (!clusters.some(isHere)) {
    const parent = requiredBy.find((dependant) => dependant.clusters?.some(isHere));
    const isHolder = ['Namespace', 'CustomResourceDefinition'].includes(binding.spec.resource.kind);
    if (parent) return { state: 'Kept', message: `It came with ${parent.name}` };
    if (binding.spec.resource.kind === 'PersistentVolumeClaim') {
      return { state: 'Kept', message: 'It stays for its data' };
    }
    return isHolder
      ? { state: 'Kept', message: 'It goes after its contents' }
      : { state: 'Leaving', message: 'It is about to be removed' };
  }
  if (isEnforcementKind(binding.spec.resource)) {
    return { state: 'Kept', message: 'Admission policy stays in force' };
  }
  if (expiriesOn(cluster, { placement, failover, now }).length === 0) {
    return { state: 'Kept', message: 'Its policy tolerates the drain' };
  }
  if (evicted?.reason === 'NowhereToGo') return { state: 'Stuck', message: evicted.message };
  if (evicted?.reason === 'JobStays') return { state: 'Kept', message: evicted.message };
  const isFrozen =
    scheduled?.status === 'False' && !['NoClusterFit', 'Unschedulable'].includes(scheduled.reason);
  return isFrozen
    ? { state: 'Stuck', message: scheduled.message }
    : { state: 'Leaving', message: 'It has yet to be moved' };
}
