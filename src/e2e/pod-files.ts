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
  const { namespace, name } = pod.metadata;
  const ports = pod.spec?.containers.flatMap((container) => container.ports ?? []);
  const port =
    ports?.find((candidate) => candidate.name === 'metrics')?.containerPort ?? DEFAULT_METRICS_PORT;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}:${port}/proxy/metrics`;
  const errorFile = join(folder, 'metrics-error.txt');
  try {
    const text = await client.request({
      path,
      signal,
      timeoutMs: SCRAPE_LIMIT_MS,
      headers: { accept: 'text/plain, */*' },
    });
    await writePrivateFile(join(folder, 'metrics.txt'), String(text));
    await rm(errorFile, { force: true });
  } catch (error) {
    if (signal.aborted) return;
    if (!isRemote(error)) throw error;
    await writePrivateFile(errorFile, `${messageOf(error)}\n`);
  }
}

function isRemote(error: unknown): boolean {
  return error instanceof ApiError || error instanceof ConnectionError;
}
