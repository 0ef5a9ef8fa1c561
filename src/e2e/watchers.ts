import { join } from 'node:path';
import { pino } from 'pino';
import { podsOf } from '../install/diagnosis.ts';
import { Client } from '../kube/client.ts';
import { onAbort, pause } from '../kube/clock.ts';
import type { ClusterConfig } from '../kube/config.ts';
import { ApiError, ConnectionError } from '../kube/errors.ts';
import { Deployment, Pod } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/object.ts';
import { Connection } from '../runtime/connection.ts';
import { Informer } from '../runtime/informer.ts';
import { createServices, Scope } from '../runtime/scope.ts';
import { CONTROLLERS, listControllers } from './controllers.ts';
import { saveLog, saveMetrics } from './pod-files.ts';

/** The streams of logs and metrics into a log folder. They keep the process alive until they are stopped. */
export interface Watchers extends AsyncDisposable {
  /** Ends them after a last reading of every pod. It rejects if a file could not be written. */
  stop(): Promise<void>;
}

export interface WatchOptions {
  logFolder: string;
  metrics: boolean;
  /** Ends them at once. */
  signal: AbortSignal;
}

const REOPEN_LOG_MS = 1000;
const SCRAPE_EVERY_MS = 5000;
const LAST_READING_LIMIT_MS = 20_000;

/** Follows every provider's controllers, also those that come later, into `controllers/<deployment>/<pod>/`. */
export function watchControllers(config: ClusterConfig, options: WatchOptions): Watchers {
  const failures: unknown[] = [];
  const services = createServices({ name: 'fleetkeel-e2e', log: pino({ enabled: false }) });
  const scope = new Scope(services, (error) => failures.push(error));
  const cluster = new Connection(scope, config);

  forEachObject(scope, cluster.informer(Deployment, { labels: CONTROLLERS }), (watching, deployment) => {
    const selection = { namespace: deployment.metadata.namespace, labels: deployment.spec?.selector };
    const pods = new Informer(watching, cluster.client, Pod, selection);
    forEachObject(watching, pods, (following, pod) => {
      const folder = folderOf(options, deployment, pod);
      const repeat = (restMs: number, task: (signal: AbortSignal) => Promise<void>): void =>
        following.spawn(async (signal) => {
          while (!signal.aborted) {
            await task(signal);
            await pause(services.clock, restMs, signal);
          }
        });
      for (const container of containersOf(pod)) {
        repeat(REOPEN_LOG_MS, (signal) =>
          saveLog(cluster.client, pod, folder, { container, follow: true, signal }),
        );
      }
      if (!options.metrics) return;
      repeat(SCRAPE_EVERY_MS, async (signal) => {
        if (isServing(pods.get(pod.metadata))) await saveMetrics(cluster.client, pod, folder, signal);
      });
    });
  });

  let stopped: Promise<void> | undefined;
  const unlink = onAbort(options.signal, () => void (stopped ??= scope.stop()));
  async function stop(): Promise<void> {
    unlink();
    await (stopped ??= scope.stop().then(() => readOnce(config, options)));
    if (failures.length > 0) throw failures[0];
  }
  return { stop, [Symbol.asyncDispose]: stop };
}

/** Runs `start` once for each object, in a scope that stops when the object goes. */
function forEachObject<T extends KubeObject>(
  scope: Scope,
  informer: Informer<T>,
  start: (scope: Scope, object: T) => void,
): void {
  const running = new Map<string | undefined, Scope>();
  informer.subscribe(scope, ({ object, current }) => {
    const { uid } = object.metadata;
    const known = running.get(uid);
    if (current && !known) {
      const child = scope.child();
      running.set(uid, child);
      start(child, current);
    } else if (!current && known) {
      running.delete(uid);
      scope.track(known.stop());
    }
  });
}

async function readOnce(config: ClusterConfig, options: WatchOptions): Promise<void> {
  const client = new Client(config, { timeoutMs: LAST_READING_LIMIT_MS });
  const signal = AbortSignal.timeout(LAST_READING_LIMIT_MS);
  const read = (pod: Pod, folder: string): Promise<void>[] => [
    ...containersOf(pod).map((container) =>
      saveLog(client, pod, folder, { container, follow: false, signal }),
    ),
    ...(options.metrics && isServing(pod) ? [saveMetrics(client, pod, folder, signal)] : []),
  ];
  try {
    for (const deployment of await listControllers(client)) {
      const pods = await podsOf(client, deployment);
      await Promise.all(pods.flatMap((pod) => read(pod, folderOf(options, deployment, pod))));
    }
  } catch (error) {
    // The cluster may be gone by the time that a test tidies up.
    if (!(error instanceof ConnectionError || error instanceof ApiError)) throw error;
  } finally {
    client.close();
  }
}

function folderOf({ logFolder }: WatchOptions, deployment: Deployment, pod: Pod): string {
  return join(logFolder, 'controllers', deployment.metadata.name, pod.metadata.name);
}

function containersOf({ spec }: Pod): string[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].map(({ name }) => name);
}

function isServing(pod: Pod | undefined): boolean {
  return pod?.status?.phase === 'Running' && pod.metadata.deletionTimestamp === undefined;
}
