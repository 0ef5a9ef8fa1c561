import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '../kube/client.ts';
import { ApiError, ConnectionError, messageOf } from '../kube/errors.ts';
import { writePrivateFile } from '../kube/files.ts';
import type { Pod } from '../kube/kinds.ts';
import { LogReading } from './log-file.ts';

const DEFAULT_METRICS_PORT = 8080;
const SCRAPE_LIMIT_MS = 10_000;

/** Brings `<container>.log` up to date. A log that cannot be read now, as before a container starts, is no error. */
export async function saveLog(
  client: Client,
  { metadata: { namespace, name } }: Pod,
  folder: string,
  call: { container: string; follow: boolean; signal: AbortSignal },
): Promise<void> {
  const reading = new LogReading(join(folder, `${call.container}.log`));
  try {
    for await (const text of client.logs({ ...call, namespace, name, timestamps: true })) reading.add(text);
    reading.end();
  } catch (error) {
    if (!call.signal.aborted && !isRemote(error)) throw error;
  }
}

/** Replaces `metrics.txt`. If that fails the last one stays, and `metrics-error.txt` says why. */
export async function saveMetrics(
  client: Client,
  pod: Pod,
  folder: string,
  signal: AbortSignal,
): Promise<void> {
  const named = pod.spec?.containers
    .flatMap(({ ports = [] }) => ports)
    .find(({ name }) => name === 'metrics');
  const errorFile = join(folder, 'metrics-error.txt');
  const problems: string[] = [];
  // Cluster API's port of that name wants TLS and a token. Test suites have it serve the default one too.
  for (const port of new Set([named?.containerPort ?? DEFAULT_METRICS_PORT, DEFAULT_METRICS_PORT])) {
    try {
      await writePrivateFile(join(folder, 'metrics.txt'), await scrape(client, pod, port, signal));
      return await rm(errorFile, { force: true });
    } catch (error) {
      if (signal.aborted) return;
      if (!isRemote(error)) throw error;
      problems.push(`${messageOf(error)}\n`);
    }
  }
  await writePrivateFile(errorFile, problems.join(''));
}

async function scrape(client: Client, { metadata }: Pod, port: number, signal: AbortSignal): Promise<string> {
  const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}:${port}/proxy/metrics`;
  const headers = { accept: 'text/plain, */*' };
  return String(await client.request({ path, signal, timeoutMs: SCRAPE_LIMIT_MS, headers }));
}

function isRemote(error: unknown): boolean {
  return error instanceof ApiError || error instanceof ConnectionError;
}
