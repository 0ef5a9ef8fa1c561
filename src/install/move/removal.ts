import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import type { Client } from '../../kube/client.ts';
import { isConflict, unlessNotFound } from '../../kube/errors.ts';
import { describeObject, isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { inStages } from './graph.ts';
import { stoppingAnnotations } from './holds.ts';
import type { Hub } from './hub.ts';
import { inParallel } from './parallel.ts';

const CLEAN_ATTEMPTS = 3;
const MOST_ATTEMPTS = 10;

/**
 * Deletes objects so that nothing real goes with them: dependents before owners, which leaves the garbage collector
 * nothing, and `bystanders` released from them first.
 */
export async function removeAll(hub: Hub, objects: KubeObject[], bystanders: KubeObject[]): Promise<void> {
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  await inParallel(bystanders, async (object) => {
    const owners = object.metadata.ownerReferences ?? [];
    // From the end, so that each index holds; and tested, so that another's change to the list is not lost.
    const patch = [...owners.entries()]
      .filter(([, { uid }]) => uids.has(uid))
      .toReversed()
      .flatMap(([index, { uid }]) => [
        { op: 'test', path: `/metadata/ownerReferences/${index}/uid`, value: uid },
        { op: 'remove', path: `/metadata/ownerReferences/${index}` },
      ]);
    if (patch.length > 0) await unlessNotFound(hub.client.patch(object, object.metadata, patch));
  });
  for (const stage of inStages(objects).toReversed()) {
    await inParallel(stage, (object) => unlessNotFound(remove(hub.client, object)));
  }
}

/**
 * With its finalizers off, and unchanged since, an object goes at once and no controller sees it being deleted. One
 * whose controller keeps putting a finalizer back is deleted first; that controller sees it stopped by annotation,
 * even from a cache in which the paused Cluster is gone.
 */
async function remove(client: Client, object: KubeObject): Promise<void> {
  const { uid } = object.metadata;
  const annotations = { ...stoppingAnnotations(object), [ANNOTATIONS.deleteForMove]: '' };
  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    const bare = await client.patch(object, object.metadata, {
      metadata: { uid, annotations, finalizers: null },
    });
    if (isBeingDeleted(bare)) return;
    const resourceVersion = attempt <= CLEAN_ATTEMPTS ? bare.metadata.resourceVersion : undefined;
    try {
      await client.delete(object, object.metadata, { preconditions: { uid, resourceVersion } });
      if (resourceVersion) return;
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
  }
  throw new Error(`${describeObject(object)} on ${client.name} does not go when it is deleted`);
}
