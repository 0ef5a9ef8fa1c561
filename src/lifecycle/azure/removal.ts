import { AZURE_ANNOTATIONS } from '../../api/azure/keys.ts';
import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { conditionOf, hasAnnotation, isPaused } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { sameJson, valueAt } from '../../kube/json.ts';
import { groupKind, isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { hasFinalizer } from '../../runtime/finalizers.ts';
import type { StatusDraft } from '../../runtime/status.ts';
import { deleteAll, save } from '../ownership.ts';
import type { Azure } from './context.ts';
import { azureNameOf, identityOf, nameOf, statusOf, type Owner } from './inline.ts';
import { liveCluster, resumeResource } from './pause.ts';

// The only two ways in which an ASO object, and with it something in Azure, is deleted.

/** Deletes what was taken out of the spec, where that harms nothing else. Gives what there is to wait for. */
export async function pruneResources(
  azure: Azure,
  owner: Owner,
  dropped: KubeObject[],
): Promise<string | undefined> {
  const { client } = azure.lifecycle;
  const pending = dropped.filter((resource) => !isBeingDeleted(resource));
  if (pending.length === 0) return dropped[0] && deleting(dropped[0]);
  const live = await client.get<Owner>(owner, owner.metadata);
  if (!sameJson(live.spec, owner.spec) || isPaused(live, await liveCluster(client, live))) {
    return 'Its spec or its pause has just changed';
  }
  const { namespace, uid } = owner.metadata;
  const owners: Owner[] = [azure.infrastructures, azure.controlPlanes, azure.pools].flatMap((each): Owner[] =>
    each.list(namespace),
  );
  const neighbours = await azure.operator.listAll(namespace);
  const problems: string[] = [];
  for (const resource of pending) {
    const heir = owners.find((other) => other.metadata.uid !== uid && lists(other, resource));
    const why = whyKept(resource, neighbours);
    if (heir) {
      const ownerReferences = resource.metadata.ownerReferences?.filter((each) => each.uid !== uid);
      await save(client, resource, { ...resource, metadata: { ...resource.metadata, ownerReferences } });
      problems.push(`Handing ${nameOf(resource)} over to ${nameOf(heir)}`);
    } else if (why) problems.unshift(`${nameOf(resource)} is no longer in spec.resources, but ${why}`);
    else {
      await deleteAll(client, [await resumeResource(client, resource)]);
      problems.push(deleting(resource));
    }
  }
  return problems[0];
}

/** A changed name looks like a removal, but Azure would delete more than the object that went from the spec. */
export function whyKept(dropped: KubeObject, neighbours: KubeObject[]): string | undefined {
  const { uid, annotations } = dropped.metadata;
  const child = neighbours.find(({ metadata }) =>
    metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  if (child) return `deleting it would delete ${nameOf(child)}; put it back, or delete it yourself`;
  const twin = neighbours.find(
    (other) =>
      other.metadata.uid !== uid &&
      groupKind(other) === groupKind(dropped) &&
      azureNameOf(other).toLowerCase() === azureNameOf(dropped).toLowerCase() &&
      sameJson(valueAt(other, 'spec', 'owner'), valueAt(dropped, 'spec', 'owner')),
  );
  const policy =
    annotations?.[AZURE_ANNOTATIONS.policyBeforePause] ?? annotations?.[AZURE_ANNOTATIONS.policy];
  if (!twin || policy === 'skip' || policy === 'detach-on-delete') return undefined;
  return `in Azure it is the same as ${nameOf(twin)}; to let it go, annotate it with ${AZURE_ANNOTATIONS.policy}=detach-on-delete`;
}

/** Deletes what a deleted owner has, and gives what there is to wait for. `goesWithCluster` leaves it to others. */
export async function deleteResources(
  { lifecycle: { client }, operator }: Azure,
  owner: Owner,
  status: StatusDraft<Owner>,
  goesWithCluster: (cluster: Cluster) => boolean,
): Promise<string | undefined> {
  // The first is the work of a move, and the second of `kubectl delete --cascade=orphan`.
  if (hasAnnotation(owner, ANNOTATIONS.deleteForMove) || hasFinalizer(owner, 'orphan')) return undefined;
  const cluster = await liveCluster(client, owner);
  if (isPaused(owner, cluster)) return 'It is paused';
  const owned = await operator.listOwnedBy(owner);
  // A Cluster that went while it was paused was never resumed, and may be another hub's by now.
  const resources = cluster ? await Promise.all(owned.map((each) => resumeResource(client, each))) : owned;
  if (cluster && goesWithCluster(cluster)) return undefined;
  await deleteAll(client, resources);
  status.assign({ resources: resources.map((resource) => statusOf(resource, false)) });
  return resources[0] && deleting(resources[0]);
}

function lists({ spec }: Owner, resource: KubeObject): boolean {
  return (spec.resources ?? []).some((inline) => identityOf(inline) === identityOf(resource));
}

function deleting(resource: KubeObject): string {
  const ready = isBeingDeleted(resource) ? conditionOf(resource, 'Ready') : undefined;
  const why = ready?.status === 'False' && ready.message ? `: ${ready.message}` : '';
  return `Waiting for the deletion of ${nameOf(resource)}${why}`;
}
