import { sameJson } from '../kube/json.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Priority } from './queue.ts';

/** One object's change. `current` is undefined if it went, and `previous` if it came. */
export interface Change<T> {
  /** The object as it is, or as it last was. */
  object: T;
  previous: T | undefined;
  current: T | undefined;
  /** It was there before we looked. */
  initial: boolean;
}

/** What a change is worth: a user's edit or deletion, a new object, or old news and status. */
export function priorityOf<T extends KubeObject>({ previous, current, initial }: Change<T>): Priority {
  if (initial) return 'backlog';
  if (!previous) return 'new';
  return current && sameIntent(previous, current) ? 'backlog' : 'edit';
}

/** Whether two states of an object differ in nothing but status and the server's bookkeeping. */
export function sameIntent(left: KubeObject, right: KubeObject): boolean {
  return sameJson(intentOf(left), intentOf(right));
}

function intentOf(object: KubeObject): object {
  const metadata = { ...object.metadata, resourceVersion: undefined, managedFields: undefined };
  return { ...object, metadata, status: undefined };
}
