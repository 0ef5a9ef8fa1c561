import type { Waiting } from '../e2e/stages.ts';
import { ClusterReader } from '../inspect/clusters/snapshot.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import { Apis } from './apis.ts';
import type { ManagementOptions } from './options.ts';
import { say } from './output.ts';

export interface WaitingOptions extends ManagementOptions {
  timeout: number;
}

export async function readerFor(name: string, options: ManagementOptions): Promise<ClusterReader> {
  const { client } = await new Apis(options).hubCluster();
  return new ClusterReader(client, { namespace: options.namespace ?? client.namespace, name });
}

/** Each line of progress starts with the time since the command began. */
export function waitingOf({ timeout }: WaitingOptions): Waiting {
  const startedAt = Date.now();
  function progress(message: string): void {
    const seconds = Math.floor((Date.now() - startedAt) / 1000);
    say(`[${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}] ${message}`);
  }
  return { timeoutMs: timeout * 1000, signal: shutdownSignal(), progress };
}
