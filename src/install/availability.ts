import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { ConnectionError, DetailedError, messageOf } from '../kube/errors.ts';
import { valueAt } from '../kube/json.ts';
import { describeObject, type KubeObject } from '../kube/object.ts';
import { diagnose } from './diagnosis.ts';

export interface WaitOptions {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

/** Waits until every pod of a Deployment or StatefulSet is of its latest template and available. */
export async function untilAvailable(
  client: Client,
  workload: KubeObject,
  options: WaitOptions,
): Promise<void> {
  let lastProblem: string[] = [];
  const isAvailable = async (): Promise<boolean> => {
    try {
      lastProblem = [];
      return isRolledOut(await client.get(workload, workload.metadata, { signal: options.signal }));
    } catch (error) {
      if (!(error instanceof ConnectionError)) throw error;
      lastProblem = [messageOf(error)];
      return false;
    }
  };
  if (await poll(isAvailable, options)) return;
  throw new DetailedError(
    `${describeObject(workload)} is not available after ${Math.round(options.timeoutMs / 1000)} s`,
    lastProblem.length > 0 ? lastProblem : await diagnose(client, workload),
  );
}

/** The `Available` condition is not enough: during an update, it speaks of the old pods. */
export function isRolledOut(workload: KubeObject): boolean {
  const status = (field: string): unknown => valueAt(workload, 'status', field) ?? 0;
  const wanted = valueAt(workload, 'spec', 'replicas') ?? 1;
  return (
    status('observedGeneration') === workload.metadata.generation &&
    ['replicas', 'updatedReplicas', 'availableReplicas'].every((field) => status(field) === wanted)
  );
}
