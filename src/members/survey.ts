import type { ClusterStatus } from '../api/cluster/cluster.ts';
import type { Client } from '../kube/client.ts';
import { compareText, valueAt } from '../kube/json.ts';
import { Namespace, Node, Pod } from '../kube/kinds.ts';
import type { CallOptions } from '../kube/requester.ts';
import { amountsOf, formatAmounts, requestsOf, sum, type Amounts } from '../kube/resources.ts';
import { findCondition } from '../runtime/conditions.ts';

/** What tells one cluster from another, whatever address it is reached at. */
export async function clusterIdOf(client: Client, options?: CallOptions): Promise<string | undefined> {
  return (await client.get(Namespace, { name: 'kube-system' }, options)).metadata.uid;
}

/** What a member is and has. It reads page by page and keeps only sums, so a large member costs no memory. */
export async function survey(
  client: Client,
  options: CallOptions,
): Promise<Omit<ClusterStatus, 'conditions'>> {
  const [version, apiEnablements, { nodeSummary, allocatable }, requested] = await Promise.all([
    client.request({ ...options, path: '/version' }),
    servedApis(client, options),
    surveyNodes(client, options),
    surveyPods(client, options),
  ]);
  const kubernetesVersion = String(valueAt(version, 'gitVersion'));
  return { kubernetesVersion, apiEnablements, nodeSummary, resourceSummary: { allocatable, ...requested } };
}

async function servedApis(client: Client, options: CallOptions): Promise<ClusterStatus['apiEnablements']> {
  const { resources } = await client.discovery.all(options);
  const sorted = resources.toSorted((left, right) => compareText(left.plural, right.plural));
  return [...new Set(sorted.map(({ apiVersion }) => apiVersion))].toSorted().map((groupVersion) => ({
    groupVersion,
    resources: sorted
      .filter(({ apiVersion }) => apiVersion === groupVersion)
      .map(({ kind, plural }) => ({ kind, name: plural })),
  }));
}

async function surveyNodes(
  client: Client,
  options: CallOptions,
): Promise<{ nodeSummary: ClusterStatus['nodeSummary']; allocatable: Record<string, string> }> {
  const nodeSummary = { readyNum: 0, totalNum: 0 };
  let allocatable: Amounts = new Map();
  for await (const { items } of client.pages(Node, options)) {
    nodeSummary.totalNum += items.length;
    nodeSummary.readyNum += items.filter(
      ({ status }) => findCondition(status, 'Ready')?.status === 'True',
    ).length;
    allocatable = items.map(({ status }) => amountsOf(status?.allocatable)).reduce(sum, allocatable);
  }
  return { nodeSummary, allocatable: formatAmounts(allocatable) };
}

async function surveyPods(
  client: Client,
  options: CallOptions,
): Promise<Record<'allocated' | 'allocating', Record<string, string>>> {
  let allocated: Amounts = new Map();
  let allocating: Amounts = new Map();
  for await (const { items } of client.pages(Pod, {
    ...options,
    fields: 'status.phase!=Succeeded,status.phase!=Failed',
  })) {
    for (const { spec } of items) {
      if (spec?.nodeName) allocated = sum(allocated, requestsOf(spec));
      else allocating = sum(allocating, requestsOf(spec));
    }
  }
  return { allocated: formatAmounts(allocated), allocating: formatAmounts(allocating) };
}
