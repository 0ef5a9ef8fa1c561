import type { Client } from '../../kube/client.ts';
import { poll } from '../../kube/clock.ts';
import { Deployment } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/object.ts';
import type { CallOptions } from '../../kube/requester.ts';
import { untilAvailable } from '../availability.ts';
import { labelsOf } from './components.ts';
import type { Progress } from './request.ts';
import { FIELD_MANAGER } from './write-object.ts';

const STOP_LIMIT_MS = 300_000;

export interface ApplyOptions extends Progress {
  /** How long to wait for the providers' Deployments. Without it, nothing waits for them. */
  waitMs?: number;
}

interface Located {
  label: string;
  namespace: string;
}

export async function awaitControllers(
  client: Client,
  providers: Located[],
  { waitMs, progress, signal }: ApplyOptions,
): Promise<void> {
  if (waitMs === undefined) return;
  const waits = (await controllersOf(client, providers, { signal })).map((deployment) => {
    progress(`Waiting for ${describeObject(deployment)}`);
    return untilAvailable(client, deployment, { timeoutMs: waitMs, signal });
  });
  // They share one deadline, and none may go on polling after this has thrown.
  await Promise.allSettled(waits);
  await Promise.all(waits);
}

/** Scales to 0, so that no old controller meets a new CRD. Applying a release starts them again. */
export async function stopControllers(
  client: Client,
  providers: Located[],
  { progress, signal }: Progress,
): Promise<void> {
  for (const deployment of await controllersOf(client, providers, { signal })) {
    progress(`Stopping ${describeObject(deployment)}`);
    const options = { signal, fieldManager: FIELD_MANAGER };
    await client.patch(Deployment, deployment.metadata, { spec: { replicas: 0 } }, options);
  }
  let running: Deployment | undefined;
  const haveStopped = async (): Promise<boolean> => {
    running = (await controllersOf(client, providers, { signal })).find(({ status }) => status?.replicas);
    return !running;
  };
  await poll(haveStopped, { timeoutMs: STOP_LIMIT_MS, signal });
  if (!running) return;
  throw new Error(
    `${describeObject(running)} still has pods after ${STOP_LIMIT_MS / 1000} s; see its events, then upgrade again`,
  );
}

async function controllersOf(client: Client, providers: Located[], call: CallOptions): Promise<Deployment[]> {
  const lists = providers.map(({ label, namespace }) =>
    client.list(Deployment, { ...call, namespace, labels: { matchLabels: labelsOf(label) } }),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}
