import { Cluster } from '../api/cluster/cluster.ts';
import { executionNamespace } from '../delivery/names.ts';
import { summariseMember } from '../inspect/members.ts';
import { poll } from '../kube/clock.ts';
import { Namespace } from '../kube/kinds.ts';
import { loadConfig } from '../kube/kubeconfig.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { join } from '../members/join.ts';
import { LONGEST_TOKEN_SECONDS, SHORTEST_TOKEN_SECONDS } from '../members/token.ts';
import { unjoin } from '../members/unjoin.ts';
import { Apis } from './apis.ts';
import type { GlobalOptions } from './options.ts';
import { outputFormat, print, printData, say } from './output.ts';

interface JoinOptions extends GlobalOptions {
  clusterKubeconfig: string;
  clusterContext?: string;
  clusterEndpoint?: string;
  tokenSeconds?: number;
}

const READY_LIMIT_MS = 20_000;

export async function joinCommand(name: string, options: JoinOptions): Promise<void> {
  const format = outputFormat(options.output, ['json', 'yaml']);
  const { tokenSeconds } = options;
  if (
    tokenSeconds !== undefined &&
    (tokenSeconds < SHORTEST_TOKEN_SECONDS || tokenSeconds > LONGEST_TOKEN_SECONDS)
  ) {
    throw new Error(`--token-seconds must be from ${SHORTEST_TOKEN_SECONDS} to ${LONGEST_TOKEN_SECONDS}`);
  }
  const endpoint = options.clusterEndpoint === undefined ? undefined : endpointUrl(options.clusterEndpoint);
  const config = loadConfig({ path: options.clusterKubeconfig, context: options.clusterContext });
  const fleet = await new Apis(options).fleet();
  const outcome = await join(fleet, name, config, { endpoint, tokenSeconds });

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

function endpointUrl(text: string): string {
  const url = text.includes('://') ? text : `https://${text}`;
  if (/^https:\/\/[^\s@?#]+$/.test(url) && URL.canParse(url)) return url;
  throw new Error('--cluster-endpoint must be an address such as https://10.0.0.7:6443');
}

export async function unjoinCommand(name: string, options: GlobalOptions): Promise<void> {
  outputFormat(options.output, []);
  const warning = await unjoin(await new Apis(options).fleet(), name);
  if (warning) say(`warning: ${warning}`);
  print(`${name} left the fleet; its workloads keep running`);
}
