import { readFile } from 'node:fs/promises';
import { stripVTControlCharacters } from 'node:util';
import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { messageOf } from '../kube/errors.ts';
import { Namespace, Node, ServiceAccount } from '../kube/kinds.ts';
import { SIMULATED } from './simulated-node.ts';

/** A process that something is waiting for. */
export interface Watched {
  name: string;
  logFile: string;
  /** The log goes when a start fails, so messages do not point to it. */
  logIsTemporary?: boolean;
  isRunning(): boolean;
}

const START_LIMIT_MS = 180_000;

/** Waits until the check passes. If one of the processes ends meanwhile, throws at once with its last words. */
export async function untilReady(
  what: string,
  check: () => Promise<boolean>,
  processes: readonly Watched[],
  signal?: AbortSignal,
): Promise<void> {
  let lastProblem = '';
  const ask = async (): Promise<boolean> => {
    const ended = processes.find((watched) => !watched.isRunning());
    if (ended) throw new Error(`${ended.name} stopped: ${await lastLine(ended.logFile)}${seeLogs([ended])}`);
    return check().catch((error: unknown) => {
      lastProblem = `: ${messageOf(error)}`;
      return false;
    });
  };
  if (await poll(ask, { timeoutMs: START_LIMIT_MS, signal })) return;
  throw new Error(`${what} is not ready after ${START_LIMIT_MS / 1000} s${lastProblem}${seeLogs(processes)}`);
}

export async function isServing(client: Client): Promise<boolean> {
  await client.request({ path: '/readyz', timeoutMs: 5000 });
  // The server makes its namespaces just after it reports ready.
  const namespaces = ['default', 'kube-system', 'kube-node-lease'].map((name) =>
    client.find(Namespace, { name }),
  );
  return (await Promise.all(namespaces)).every(Boolean);
}

/** Pods are refused until the controller manager has made the default ServiceAccount. */
export async function acceptsPods(client: Client): Promise<boolean> {
  return (await client.find(ServiceAccount, { namespace: 'default', name: 'default' })) !== undefined;
}

export async function hasSchedulableNodes(client: Client, count: number): Promise<boolean> {
  const { items } = await client.list(Node, {
    labels: { matchLabels: SIMULATED },
  });
  return items.filter((node) => !isStarting(node)).length >= count;
}

function isStarting({ spec }: Node): boolean {
  return spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/not-ready') ?? false;
}

function seeLogs(processes: readonly Watched[]): string {
  const logs = processes.filter(({ logIsTemporary }) => !logIsTemporary).map(({ logFile }) => logFile);
  return logs.length > 0 ? ` (see ${logs.join(', ')})` : '';
}

export async function lastLine(file: string): Promise<string> {
  const lines = stripVTControlCharacters(await readFile(file, 'utf8'))
    .trim()
    .split('\n');
  return lines.at(-1)?.slice(0, 400) || 'it printed nothing';
}
