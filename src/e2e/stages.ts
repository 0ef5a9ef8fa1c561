import type { StageCheck } from '../inspect/clusters/readiness.ts';
import type { ClusterReader, ClusterSnapshot } from '../inspect/clusters/snapshot.ts';
import { clusterTree, flatten } from '../inspect/clusters/tree.ts';
import { poll } from '../kube/clock.ts';
import { ApiError, ConnectionError, DetailedError, messageOf } from '../kube/errors.ts';

export interface Waiting {
  timeoutMs: number;
  signal: AbortSignal;
  progress: (message: string) => void;
}

/** Waits for one stage, and reports each new reason for which it is not done. It outlasts a restart of the API server. */
export async function untilStage(
  reader: ClusterReader,
  stage: string,
  check: StageCheck,
  waiting: Waiting,
): Promise<ClusterSnapshot> {
  const { timeoutMs, progress } = waiting;
  let [snapshot, obstacle]: [ClusterSnapshot?, string?] = [];
  progress(`Waiting for ${stage}`);
  const done = await poll(async () => {
    const before = obstacle;
    try {
      snapshot = await reader.get();
      obstacle = check(snapshot);
    } catch (error) {
      if (!isPassing(error)) throw error;
      obstacle = messageOf(error);
    }
    if (obstacle !== undefined && obstacle !== before) progress(`  ${obstacle}`);
    return obstacle === undefined && snapshot;
  }, waiting);
  if (done) return done;

  const unready = (snapshot ? flatten(clusterTree(snapshot)) : []).filter(({ state }) => state !== 'Ready');
  throw new DetailedError(
    `Gave up waiting for ${stage} after ${Math.round(timeoutMs / 1000)} s. ${obstacle}`,
    [
      ...unready.map(
        ({ kind, name, state, message }) => `${kind} ${name} is ${state}${message ? `: ${message}` : ''}`,
      ),
      'The hub goes on with it, and the same command resumes waiting',
    ],
  );
}

export function isPassing(error: unknown): boolean {
  return error instanceof ConnectionError || (error instanceof ApiError && error.code >= 500);
}
