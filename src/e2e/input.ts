import { statSync } from 'node:fs';
import type { ClusterConfig } from '../kube/config.ts';
import { loadConfig } from '../kube/kubeconfig.ts';
import { makeLogFolder } from './command-log.ts';

/** Names a management cluster. It is a file, so that another program can be pointed at it too. */
export interface ClusterProxy {
  kubeconfigPath: string;
  /** By default the file's current one. */
  context?: string | undefined;
}

/** What every flow on a management cluster takes. */
export interface ManagementInput {
  /** Aborting it ends the flow, and afterwards its watchers. */
  signal: AbortSignal;
  clusterProxy: ClusterProxy;
  /** A `clusterctl.yaml`, which may be empty. */
  clusterctlConfigPath: string;
  /** Made if it is missing. */
  logFolder: string;
  /** Leaves `metrics.txt` out. */
  disableMetricsCollection?: boolean | undefined;
  /** How long each controller may take to become available. By default five minutes. */
  timeoutMs?: number | undefined;
}

export const DEFAULT_TIMEOUT_MS = 300_000;

/** Callers may be plain JavaScript, so nothing is taken on trust. `required` names what else may not be empty. */
export function checkInput<Input extends ManagementInput>(
  caller: string,
  input: Input | undefined,
  required: keyof Input & string,
): ClusterConfig {
  const refusal = (argument: string, why: string): TypeError =>
    new TypeError(`${caller}: ${argument} ${why}`);
  if (!input) throw refusal('input', 'is required');
  const { signal, clusterProxy, clusterctlConfigPath, logFolder } = input as Partial<Input>;
  if (!(signal instanceof AbortSignal)) throw refusal('input.signal', 'must be an AbortSignal');
  if (!clusterProxy?.kubeconfigPath) {
    throw refusal('input.clusterProxy', 'is required, with a kubeconfigPath');
  }
  if (!clusterctlConfigPath || !statSync(clusterctlConfigPath, { throwIfNoEntry: false })?.isFile()) {
    throw refusal('input.clusterctlConfigPath', 'must be an existing file');
  }
  if (!(input[required] as ArrayLike<unknown> | undefined)?.length) {
    throw refusal(`input.${required}`, 'cannot be empty');
  }
  if (!logFolder) throw refusal('input.logFolder', 'cannot be empty');
  makeLogFolder(logFolder, `${caller}: input.logFolder`);
  return loadConfig({ path: clusterProxy.kubeconfigPath, context: clusterProxy.context });
}
