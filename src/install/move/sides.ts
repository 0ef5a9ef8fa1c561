import { messageOf } from '../../kube/errors.ts';
import type { Hub } from './hub.ts';
import type { Entry } from './journal.ts';

/** The journal is on the source, or in a move from a folder on the target. */
export interface Sides {
  source?: Hub | undefined;
  target?: Hub | undefined;
}

export const AGAIN = 'run the same command again';

export async function targetOf(entry: Entry, { target }: Sides): Promise<Hub> {
  if (target && (await target.id()) === entry.target?.id) return target;
  throw new Error(
    `The unfinished move was to another hub, then called ${entry.target?.name}; name that as the target`,
  );
}

/** Adds to a step's error what state it leaves the clusters in. */
export async function explained<T>(consequence: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. ${consequence}`, { cause });
  }
}
