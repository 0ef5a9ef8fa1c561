import { POLICY_GROUP } from '../api/admission/keys.ts';
import { POLICY_KINDS, type AnyPolicy } from '../api/admission/policies.ts';
import type { AuditSummary } from '../api/admission/policy-fields.ts';
import { Cluster } from '../api/cluster/cluster.ts';
import { CREDENTIALS_NAMESPACE } from '../api/keys.ts';
import { ClusterResourceBinding, ResourceBinding, type Binding } from '../api/work/binding.ts';
import { reflectedStatus } from '../delivery/health.ts';
import { isPull, isReady, memberConfig } from '../delivery/member.ts';
import { shortfallOf } from '../dispatch/status/enforcement-status.ts';
import { Client } from '../kube/client.ts';
import { isUnserved, messageOf } from '../kube/errors.ts';
import { compareText } from '../kube/json.ts';
import { Secret } from '../kube/kinds.ts';
import { groupOf, keyOf, type KubeObject } from '../kube/object.ts';
import { mapAtMost } from '../runtime/at-most.ts';

/** One policy on one member. */
export interface Standing extends Partial<AuditSummary> {
  member: string;
  mode: string | undefined;
  /** Why it is not in force there as it is written. */
  problem: string | undefined;
}

export interface PolicySummary extends Omit<AuditSummary, 'skipped'> {
  kind: string;
  namespace: string | undefined;
  name: string;
  members: Standing[];
}

export interface Violations {
  violations: number;
  policies: PolicySummary[];
  /** Members of which something is not known. */
  gaps: { member: string; message: string }[];
}

type Sighting = Pick<PolicySummary, 'kind' | 'namespace' | 'name'> & { standing: Standing };

const AT_ONCE = 16;
const CALL = { timeoutMs: 10_000 };
const ONLY_THE_FLEETS = 'so policies that were applied directly there are not counted';

/** The last audit of every policy on every member: the fleet's from their bindings, and a member's own from that member. */
export async function sumViolations(fleet: Client, namespace: string | undefined): Promise<Violations> {
  const [clusters, ...bindings] = await Promise.all([
    fleet.list(Cluster),
    fleet.list(ResourceBinding),
    fleet.list(ClusterResourceBinding),
  ]);
  const ready = new Set(
    clusters.items.filter((cluster) => isReady(cluster)).map(({ metadata }) => metadata.name),
  );
  const gaps: Violations['gaps'] = [];
  const own = await mapAtMost(AT_ONCE, clusters.items, (cluster) =>
    readMember(fleet, cluster).catch((error: unknown) => {
      const message = isUnserved(error)
        ? 'It has no policy controller, and enforces nothing'
        : `${messageOf(error)}, ${ONLY_THE_FLEETS}`;
      gaps.push({ member: cluster.metadata.name, message });
      return [];
    }),
  );
  const dispatched = bindings
    .flatMap(({ items }): Binding[] => items)
    .flatMap((binding) => sightingsIn(binding, ready));

  const policies = new Map<string, PolicySummary>();
  for (const { standing, ...policy } of [...dispatched, ...own.flat()]) {
    if (namespace && policy.namespace !== namespace) continue;
    const key = `${policy.kind} ${keyOf(policy)}`;
    const summary = policies.get(key) ?? { ...policy, pass: 0, fail: 0, error: 0, members: [] };
    policies.set(key, summary);
    if (summary.members.some(({ member }) => member === standing.member)) continue;
    summary.members = [...summary.members, standing].toSorted(byMember);
    for (const result of ['pass', 'fail', 'error'] as const) summary[result] += standing[result] ?? 0;
  }
  const sorted = [...policies]
    .toSorted(([left], [right]) => compareText(left, right))
    .map(([, summary]) => summary);
  return {
    violations: sorted.reduce((sum, { fail }) => sum + fail, 0),
    policies: sorted,
    gaps: gaps.toSorted(byMember),
  };
}

function byMember(left: { member: string }, right: { member: string }): number {
  return compareText(left.member, right.member);
}

function sightingsIn({ spec, status }: Binding, ready: Set<string>): Sighting[] {
  const { apiVersion, kind, namespace, name } = spec.resource;
  if (groupOf(apiVersion) !== POLICY_GROUP || !POLICY_KINDS.some((known) => known.kind === kind)) return [];
  return (spec.clusters ?? []).map(({ name: clusterName }) => {
    const report = status?.aggregatedStatus?.find((one) => one.clusterName === clusterName);
    const standing = standingOf({
      clusterName,
      ...report,
      applied: report?.applied ?? false,
      away: !ready.has(clusterName),
    });
    return { kind, namespace, name, standing };
  });
}

function standingOf(report: Parameters<typeof shortfallOf>[0]): Standing {
  const status = report.status as AnyPolicy['status'];
  return { member: report.clusterName, mode: status?.mode, problem: shortfallOf(report), ...status?.audit };
}

async function readMember(fleet: Client, cluster: Cluster): Promise<Sighting[]> {
  if (isPull(cluster)) throw new Error('It is a pull member');
  if (!isReady(cluster)) throw new Error('It is not ready');
  const { secretRef } = cluster.spec;
  const config = memberConfig(
    cluster,
    secretRef && (await fleet.find(Secret, { namespace: CREDENTIALS_NAMESPACE, name: secretRef.name })),
  );
  if (typeof config === 'string') throw new Error(config);
  const client = new Client(config);
  const lists = await Promise.all(POLICY_KINDS.map((kind) => client.list(kind, CALL))).finally(() =>
    client.close(),
  );
  return lists
    .flatMap(({ items }): KubeObject[] => items)
    .map((policy) => ({
      kind: policy.kind,
      namespace: policy.metadata.namespace,
      name: policy.metadata.name,
      standing: standingOf({
        clusterName: cluster.metadata.name,
        applied: true,
        away: false,
        status: reflectedStatus(policy),
      }),
    }));
}
