import { randomUUID } from 'node:crypto';
import { DetailedError, messageOf } from '../../kube/errors.ts';
import { describeObject, type KubeObject, type UntypedObject } from '../../kube/object.ts';
import { findCopies } from './copies.ts';
import { hold, holderOf, isHeld, needsHold, release } from './holds.ts';
import type { Hub } from './hub.ts';
import { Journal, type Entry } from './journal.ts';
import { ASO, isAso, isCluster } from './keys.ts';
import { removeAll } from './removal.ts';
import type { Run } from './run.ts';

/** The journal is on the source, or in a move from a folder on the target. */
export interface Sides {
  source?: Hub | undefined;
  target?: Hub | undefined;
}

const AGAIN = 'run the same command again';

/** Finishes or undoes a move that was cut short, if there is one. Says whether it finished one. */
export async function settleEarlier(keeper: Hub, sides: Sides, run: Run): Promise<boolean> {
  const journal = await Journal.find(keeper, run.namespace);
  if (!journal) return false;
  const verb = journal.entry.state === 'committed' ? 'finish' : 'undo';
  if (run.dryRun) {
    throw new Error(
      `A move of the namespace ${run.namespace} is unfinished; without --dry-run this will ${verb} it`,
    );
  }
  run.progress(`An earlier move was cut short; going to ${verb} it`);
  return settle(journal, sides);
}

/**
 * Runs `prepare` under a new journal. If that gives the UIDs to remove from the source, the move is committed and
 * carried through. Otherwise, and after any failure before the commit, it is undone.
 */
export async function transact(
  keeper: Hub,
  sides: Sides,
  run: Run,
  prepare: (journal: Journal) => Promise<string[] | undefined>,
): Promise<void> {
  const { target } = sides;
  const id = randomUUID();
  const destination = target && { id: await target.id(), name: target.client.name };
  let journal: Journal | undefined;
  try {
    run.signal?.throwIfAborted();
    journal = await Journal.open(keeper, run.namespace, id, destination);
    const originals = await prepare(journal);
    run.signal?.throwIfAborted();
    await journal.write(originals ? { state: 'committed', originals } : { state: 'abandoned' });
  } catch (failure) {
    // Only the journal knows whether a commit whose answer was lost took place.
    const outcome = await recover(keeper, id, journal, sides, run).catch((error: unknown) => {
      throw extended(failure, [`Then: ${messageOf(error)}`]);
    });
    if (outcome === 'finished') return;
    throw extended(failure, ['Nothing has moved, and every cluster is paused or not as it was']);
  }
  if (journal.entry.state === 'committed') run.progress('Committed; handing over');
  await (journal.entry.state === 'committed' ? finish : undo)(journal, sides);
}

async function recover(
  keeper: Hub,
  id: string,
  known: Journal | undefined,
  sides: Sides,
  run: Run,
): Promise<'finished' | 'undone'> {
  const stored = await Journal.find(keeper, run.namespace).catch((cause: unknown) => {
    throw new Error(`${messageOf(cause)}. Clusters may be paused until you ${AGAIN}`, { cause });
  });
  if (stored?.entry.id === id) return (await settle(stored, sides)) ? 'finished' : 'undone';
  // Another run has abandoned this move, and could not know what this one has done since.
  if (known) await withdraw(known, sides);
  return 'undone';
}

async function settle(journal: Journal, sides: Sides): Promise<boolean> {
  if (journal.entry.state === 'open') await journal.write({ state: 'abandoned' });
  if (journal.entry.state === 'abandoned') {
    await undo(journal, sides);
    return false;
  }
  // Time has passed, in which something may have unpaused an original.
  const { source } = sides;
  const { id, originals } = journal.entry;
  if (source) {
    for (const cluster of await source.list(await source.kinds(isCluster), journal.namespace)) {
      if (originals.includes(cluster.metadata.uid ?? '') && !isHeld(cluster, id)) {
        await hold(source, cluster, id);
      }
    }
  }
  await finish(journal, sides);
  return true;
}

async function undo(journal: Journal, sides: Sides): Promise<void> {
  await withdraw(journal, sides);
  await journal.close();
}

/** The source resumes first: the copies are held, so a target that cannot be reached keeps no cluster waiting. */
async function withdraw(journal: Journal, sides: Sides): Promise<void> {
  const { source } = sides;
  const { id, kinds, target } = journal.entry;
  if (source) {
    await explained(`Clusters may be paused until you ${AGAIN}`, async () => {
      const objects = await source.list(await source.kinds(needsHold), journal.namespace, true);
      await release(
        source,
        objects.filter((object) => holderOf(object) === id),
      );
    });
  }
  if (!target || kinds.length === 0) return;
  const state = source ? 'The source manages its clusters as before, but paused' : 'Paused';
  const advice = `${AGAIN}, or if that hub is gone for good, delete ${journal.name}`;
  await explained(`${state} copies may be left on ${target.name}: ${advice}`, async () =>
    discardCopies(await targetOf(journal.entry, sides), journal),
  );
}

export async function discardCopies(target: Hub, journal: Journal): Promise<void> {
  const copies = await findCopies(target, journal);
  if (copies.length === 0) return;
  const [first = ''] = copies.map(({ metadata }) => metadata.creationTimestamp ?? '').toSorted();
  // What a controller has made for a copy goes with it. What it has only adopted, or is live in Azure, must not.
  const mustStay = (object: KubeObject): boolean =>
    (object.metadata.creationTimestamp ?? '') < first ||
    (isAso(object) && object.metadata.annotations?.[ASO.policy] !== 'skip');
  const others = await target.list(await target.collectableKinds(), journal.namespace, true);
  const bystanders = others.filter((object) => holderOf(object) !== journal.entry.id && mustStay(object));
  await removeAll(target, copies, bystanders);
}

/** The originals go first. If they cannot, they are still paused, and so the target takes over all the same. */
async function finish(journal: Journal, sides: Sides): Promise<void> {
  const waiting = `The move is committed, and its clusters may be paused until you ${AGAIN}`;
  const target = await explained(waiting, () => targetOf(journal.entry, sides));
  const copies = await explained(waiting, () => findCopies(target, journal));
  const { source } = sides;
  const [removal] = await Promise.allSettled([source && removeOriginals(source, target, journal)]);
  await explained(waiting, () => release(target, copies));
  await explained(`The target manages the clusters now; to clear up what is left, ${AGAIN}`, async () => {
    if (removal.status === 'rejected') throw removal.reason;
    await journal.close();
  });
}

async function removeOriginals(source: Hub, target: Hub, journal: Journal): Promise<void> {
  const uids = new Set(journal.entry.originals);
  const objects = await source.list(await source.collectableKinds(), journal.namespace, true);
  const isOriginal = ({ metadata }: UntypedObject): boolean => uids.has(metadata.uid ?? '');
  const originals = objects.filter(isOriginal);
  for (const cluster of originals.filter(isCluster)) {
    if (await target.client.find(cluster, cluster.metadata)) continue;
    throw new Error(
      `${describeObject(cluster)} is gone from ${target.name}, so its original is kept, paused. To keep it for good, delete ${journal.name}`,
    );
  }
  const others = objects.filter((object) => !isOriginal(object));
  await removeAll(source, originals, others);
  // Such as a class that another namespace began to use after it was held.
  await release(
    source,
    others.filter((object) => holderOf(object) === journal.entry.id && !isCluster(object)),
  );
}

async function targetOf(entry: Entry, { target }: Sides): Promise<Hub> {
  if (target && (await target.id()) === entry.target?.id) return target;
  throw new Error(
    `The unfinished move was to another hub, then called ${entry.target?.name}; name that as the target`,
  );
}

async function explained<T>(consequence: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. ${consequence}`, { cause });
  }
}

function extended(cause: unknown, lines: string[]): DetailedError {
  const [summary = '', ...details] = messageOf(cause).split('\n');
  return new DetailedError(summary, [...details.map((line) => line.trim()), ...lines], { cause });
}
