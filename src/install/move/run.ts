import type { Clock } from '../../kube/clock.ts';

/** What every step of one run of the command goes by. */
export interface Run {
  namespace: string;
  /** Only checks. */
  dryRun?: boolean | undefined;
  /** With false, the target is not asked to try each object first. */
  serverCheck?: boolean | undefined;
  /** For `block-move` to go. */
  timeoutMs: number;
  clock?: Clock;
  /** Before the commit it undoes the move. After the commit it is not heeded. */
  signal?: AbortSignal;
  progress: (message: string) => void;
}
