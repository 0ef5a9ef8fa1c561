import { randomUUID } from 'node:crypto';
import { DetailedError, messageOf } from '../../kube/errors.ts';
import { handOver, pauseOriginals } from './handover.ts';
import type { Hub } from './hub.ts';
import { Journal } from './journal.ts';
import { undo, withdraw } from './rollback.ts';
import type { Run } from './run.ts';
import { AGAIN, type Sides } from './sides.ts';

/** Finishes or undoes a move that was cut short, if there is one. Says whether that has done this run's work. */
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
  // It may be of the other sort than this run's: a restore keeps its journal on its target.
  const wasRestore = journal.entry.target?.id === (await keeper.id());
  const finished = await settle(journal, wasRestore ? { target: keeper } : { ...sides, source: keeper });
  return finished && wasRestore === !sides.source;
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
  await (journal.entry.state === 'committed' ? handOver : undo)(journal, sides);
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

/** Says whether the move took place. */
async function settle(journal: Journal, sides: Sides): Promise<boolean> {
  if (journal.entry.state === 'open') await journal.write({ state: 'abandoned' });
  if (journal.entry.state === 'abandoned') {
    await undo(journal, sides);
    return false;
  }
  if (sides.source) await pauseOriginals(sides.source, journal);
  await handOver(journal, sides);
  return true;
}

function extended(cause: unknown, lines: string[]): DetailedError {
  const [summary = '', ...details] = messageOf(cause).split('\n');
  return new DetailedError(summary, [...details.map((line) => line.trim()), ...lines], { cause });
}
