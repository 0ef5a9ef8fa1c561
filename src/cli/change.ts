import { makeLogFolder, type Command } from '../e2e/command-log.ts';
import { observed } from '../e2e/observed.ts';
import { loadProviderConfig, type ProviderConfig } from '../install/providers/config.ts';
import type { ProviderRequest } from '../install/providers/request.ts';
import type { ClusterConfig } from '../kube/config.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import type { ManagementOptions } from './options.ts';
import { say } from './output.ts';

/** The flags that `init` and `upgrade apply` share. */
export interface ChangeOptions extends ManagementOptions, ProviderRequest {
  config?: string;
  image?: string;
  logFolder?: string;
  timeout: number;
  wait: boolean;
  waitProviders?: boolean;
  waitProviderTimeout: number;
}

export interface Change {
  config: ProviderConfig;
  providers: ProviderRequest;
  timeoutMs: number | undefined;
  providerTimeoutMs: number | undefined;
  progress: (message: string) => void;
  signal: AbortSignal;
}

export function changeOf(options: ChangeOptions): Change {
  const { core, bootstrap, controlPlane, infrastructure, ipam, runtimeExtension, addon } = options;
  return {
    config: loadProviderConfig({ path: options.config }),
    providers: { core, bootstrap, controlPlane, infrastructure, ipam, runtimeExtension, addon },
    timeoutMs: options.wait ? options.timeout * 1000 : undefined,
    providerTimeoutMs: options.waitProviders ? options.waitProviderTimeout * 1000 : undefined,
    progress: say,
    signal: shutdownSignal(),
  };
}

/** With `--log-folder`, the change is watched as `fleetkeel/e2e` watches it, until it ends. */
export async function runChange<T>(
  cluster: ClusterConfig,
  command: Command,
  options: ChangeOptions,
  run: (change: Change) => Promise<T>,
): Promise<T> {
  const change = changeOf(options);
  const { logFolder } = options;
  if (logFolder === undefined) return run(change);
  makeLogFolder(logFolder, '--log-folder');
  const { result, watchers } = await observed(
    cluster,
    { command, logFolder, metrics: true, signal: change.signal },
    (record) =>
      run({
        ...change,
        progress(message) {
          say(message);
          record(message);
        },
      }),
  );
  await watchers.stop();
  return result;
}
