import type { Events } from '../runtime/events.ts';
import type { Applier } from './applier.ts';
import type { Copies } from './copies.ts';
import type { Runs } from './runs.ts';

/** What carrying out one member's Works needs, wherever that runs. */
export interface Executor {
  copies: Copies;
  applier: Applier;
  runs: Runs;
  /** On the fleet API. */
  events: Events;
  /** Undefined for a member that has only just joined, and has not been probed. */
  isMemberReady(): boolean | undefined;
  /** Asks the fleet API whether the namespace of this member's Works is being deleted. */
  isNamespaceTerminating(): Promise<boolean>;
  /** Has a Namespace's Work looked at again. One that the member had of its own bears no mark, so no watch sees it go. */
  recheckNamespace(name: string): void;
  /** Whether a Namespace has a Work for this member that has yet to be carried out. */
  isNamespaceComing(name: string): boolean;
}
