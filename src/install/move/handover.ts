import { DetailedError } from '../../kube/errors.ts';
import { describeObject, isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { findCopies } from './copies.ts';
import { hold, holderOf, isHeld, release } from './holds.ts';
import type { Hub } from './hub.ts';
import type { Journal } from './journal.ts';
import { identityOf, isCluster } from './keys.ts';
import { inParallel } from './parallel.ts';
import { removeAll } from './removal.ts';
import { AGAIN, explained, targetOf, type Sides } from './sides.ts';

// The way on, from the commit.

/** Someone has deleted copies, perhaps to clear up after a move that seemed to have failed. */
class DamagedCopies extends DetailedError {
  constructor(target: Hub, objects: KubeObject[]) {
    super(`The move is committed, but these copies were deleted from ${target.name}:`, [
      ...objects.map(describeObject),
      'To go on could delete what they stand for, so nothing more is deleted or unpaused. See "Ending a move by hand" in docs/move.md',
    ]);
  }
}

/** The originals go first. If they cannot, they are still paused, and so the target takes over all the same. */
export async function handOver(journal: Journal, sides: Sides): Promise<void> {
  const waiting = `The move is committed, and its clusters may be paused until you ${AGAIN}`;
  const target = await explained(waiting, () => targetOf(journal.entry, sides));
  const copies = await explained(waiting, () => findCopies(target, journal));
  if (copies.some(isBeingDeleted)) throw new DamagedCopies(target, copies.filter(isBeingDeleted));
  const { source } = sides;
  const [removal] = await Promise.allSettled([source && removeOriginals(source, target, journal, copies)]);
  if (removal.status === 'rejected' && removal.reason instanceof DamagedCopies) throw removal.reason;
  await explained(waiting, () => release(target, copies));
  await explained(`The target manages the clusters now; to clear up what is left, ${AGAIN}`, async () => {
    if (removal.status === 'rejected') throw removal.reason;
    await journal.close();
  });
}

/** Between two runs, something may have unpaused an original. */
export async function pauseOriginals(source: Hub, { entry, namespace }: Journal): Promise<void> {
  const originals = new Set<unknown>(entry.originals);
  for (const cluster of await source.list(await source.kinds(isCluster), namespace)) {
    if (originals.has(cluster.metadata.uid) && !isHeld(cluster, entry.id)) {
      await hold(source, cluster, entry.id);
    }
  }
}

async function removeOriginals(
  source: Hub,
  target: Hub,
  journal: Journal,
  copies: KubeObject[],
): Promise<void> {
  const uids = new Set<unknown>(journal.entry.originals);
  const objects = await source.list(await source.collectableKinds(), journal.namespace, true);
  const originals = objects.filter(({ metadata }) => uids.has(metadata.uid));
  const others = objects.filter(({ metadata }) => !uids.has(metadata.uid));
  const lost = await withoutCopy(target, originals, copies);
  if (lost.length > 0) throw new DamagedCopies(target, lost);
  await removeAll(source, originals, others);
  // Such as a class that another namespace began to use after it was held.
  await release(
    source,
    others.filter((object) => holderOf(object) === journal.entry.id && !isCluster(object)),
  );
}

/** Once the target has taken over, it may well have replaced a Machine; then only the Clusters must be there. */
async function withoutCopy(
  target: Hub,
  originals: KubeObject[],
  copies: KubeObject[],
): Promise<KubeObject[]> {
  const held = new Set(copies.map(identityOf));
  const unheld = originals.filter((object) => !held.has(identityOf(object)));
  const doubtful = unheld.some(isCluster) ? unheld.filter(isCluster) : unheld;
  const twins = await inParallel(doubtful, (object) => target.client.find(object, object.metadata));
  return doubtful.filter((_object, index) => !twins[index]);
}
