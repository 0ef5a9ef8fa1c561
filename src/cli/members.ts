import { Cluster } from '../api/cluster/cluster.ts';
import { executionNamespace } from '../delivery/names.ts';
import { summariseMember } from '../inspect/members.ts';
import { poll } from '../kube/clock.ts';
import { Namespace } from '../kube/kinds.ts';
import { loadConfig } from '../kube/kubeconfig.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { join } from '../members/join.ts';
import { unjoin } from '../members/unjoin.ts';
import { Apis } from './apis.ts';
import type { GlobalOptions } from './options.ts';
import { outputFormat, print, printData, say } from './output.ts';

const READY_LIMIT_MS = 20_000;

export async function joinCommand(
  name: string,
  options: GlobalOptions & { clusterKubeconfig: string; clusterContext?: string },
): Promise<void> {
  const format = outputFormat(options.output, ['json', 'yaml']);
  const config = loadConfig({ path: options.clusterKubeconfig, context: options.clusterContext });
  const fleet = await new Apis(options).fleet();
  const outcome = await join(fleet, name, config);

  say(`Waiting for the hub to reach ${name}`);
  const read = async (): Promise<ReturnType<typeof summariseMember>> =>
    summariseMember(await fleet.get(Cluster, { name }));
  const isUsable = async (): Promise<boolean> => {
    const [{ ready, version }, namespace] = await Promise.all([
      read(),
      fleet.find(Namespace, { name: executionNamespace(name) }),
    ]);
    return ready && version !== undefined && namespace !== undefined && !isBeingDeleted(namespace);
  };
  await poll(isUsable, { timeoutMs: READY_LIMIT_MS });
  const member = await read();
  if (!member.ready) {
    throw new Error(
      `${name} has joined, but is not ready after ${READY_LIMIT_MS / 1000} s: ${member.message}`,
    );
  }
  if (format) await printData(member, format);
  else {
    print(
      outcome === 'joined'
        ? `${name} joined the fleet`
        : `${name} was a member already; its address and account are up to date`,
    );
  }
}

export async function unjoinCommand(name: string, options: GlobalOptions): Promise<void> {
  outputFormat(options.output, []);
  const warning = await unjoin(await new Apis(options).fleet(), name);
  if (warning) say(`warning: ${warning}`);
  print(`${name} left the fleet; its workloads keep running`);
}
