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
import { httpsUrl } from './https-url.ts';
import type { GlobalOptions } from './options.ts';
import { outputFormat, print, printData, say } from './output.ts';
import { joinPullCommand, type AgentOptions } from './pull.ts';

interface JoinOptions extends AgentOptions {
  mode: 'push' | 'pull';
  clusterKubeconfig: string;
  clusterContext?: string;
  clusterEndpoint?: string;
  tokenSeconds?: number;
}

const READY_LIMIT_MS = 20_000;
const FLAGS_OF_MODE = {
  push: ['clusterEndpoint', 'tokenSeconds'],
  pull: ['agentEndpoint', 'agentProxy', 'image', 'imagePullSecret', 'timeout'],
} as const;

export function joinCommand(name: string, options: JoinOptions): Promise<void> {
  const other = options.mode === 'push' ? 'pull' : 'push';
  const misplaced = FLAGS_OF_MODE[other].find((flag) => options[flag] !== undefined);
  if (misplaced) {
    throw new Error(`--${misplaced.replace(/[A-Z]/g, '-$&').toLowerCase()} is for --mode ${other} only`);
  }
  if (options.mode === 'push') return joinPushCommand(name, options);
  return joinPullCommand(
    name,
    loadConfig({ path: options.clusterKubeconfig, context: options.clusterContext }),
    options,
  );
}

async function joinPushCommand(name: string, options: JoinOptions): Promise<void> {
  const format = outputFormat(options.output, ['json', 'yaml']);
  const { tokenSeconds } = options;
  if (
    tokenSeconds !== undefined &&
    (tokenSeconds < SHORTEST_TOKEN_SECONDS || tokenSeconds > LONGEST_TOKEN_SECONDS)
  ) {
    throw new Error(`--token-seconds must be from ${SHORTEST_TOKEN_SECONDS} to ${LONGEST_TOKEN_SECONDS}`);
  }
  const endpoint =
    options.clusterEndpoint === undefined
      ? undefined
      : httpsUrl(options.clusterEndpoint, '--cluster-endpoint');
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

export async function unjoinCommand(name: string, options: GlobalOptions): Promise<void> {
  outputFormat(options.output, []);
  for (const warning of await unjoin(await new Apis(options).fleet(), name)) say(`warning: ${warning}`);
  print(`${name} left the fleet; its workloads keep running`);
}
