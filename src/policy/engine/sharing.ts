/** One program's evaluations, and those of all programs of its priority. */
export interface Load {
  /** Its last evaluation had to be killed. */
  isSuspect: boolean;
  running: number;
  /** Those of them that are not waiting for a host call. */
  computing: number;
  allRunning: number;
  /** Those of all that have not stalled. */
  allFresh: number;
}

/** Whether a program may begin one more evaluation in a pool of this size. */
export function mayBegin(
  size: number,
  { isSuspect, running, computing, allRunning, allFresh }: Load,
): boolean {
  if (allFresh >= size) return false;
  if (running === 0) return true;
  // It leaves a core to the others, and the spare workers to programs that have none.
  return !isSuspect && computing < Math.max(1, size - 1) && allRunning <= size;
}

export function mostWorkers(size: number, isLowered: boolean): number {
  return isLowered ? size : 2 * size + 4;
}
