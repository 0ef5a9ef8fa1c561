import { uninstall } from '../install/uninstall.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import { Apis } from './apis.ts';
import type { ManagementOptions } from './options.ts';
import { outputFormat, print, say } from './output.ts';

export async function uninstallCommand(options: ManagementOptions & { timeout: number }): Promise<void> {
  outputFormat(options.output, []);
  const { client } = await new Apis(options).hubCluster();
  const settings = await uninstall(client, {
    timeoutMs: options.timeout * 1000,
    progress: say,
    signal: shutdownSignal(),
  });
  if (!settings) return print(`Fleetkeel is not installed on ${client.name}`);
  const volumes = settings.fleetApi === 'installed' ? " and etcd's volumes" : '';
  print(
    `Fleetkeel is uninstalled from ${client.name}. Members' workloads, clusters, CRDs and other providers are untouched.`,
    `Its settings, keys${volumes} stay in the namespace ${settings.namespace}, so "fleetkeel init" brings the same fleet back.`,
    "Members' tokens expire, by default within a day; after that, each member needs its join again.",
  );
}
