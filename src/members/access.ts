import { LABELS } from '../api/keys.ts';
import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { ClusterRoleBinding, Namespace, Secret, ServiceAccount } from '../kube/kinds.ts';
import { typeMeta } from '../kube/object.ts';
import { ownedBy } from '../runtime/owners.ts';

const NAMESPACE = 'fleetkeel-system';
const TOKEN_LIMIT_MS = 30_000;

/** The name of the hub's ServiceAccount on a member, and of its binding. Another fleet's has another. */
export function accountName(member: string, fleetId: string): string {
  return `fleetkeel-${member}-${fleetId.slice(0, 8)}`;
}

/** Gives the hub an account on a cluster, and returns its token. Templates may be of any kind, so it is an administrator. */
export async function grantAccess(cluster: Client, name: string, signal?: AbortSignal): Promise<string> {
  const labels = { [LABELS.system]: 'true' };
  await cluster.apply({ ...typeMeta(Namespace), metadata: { name: NAMESPACE, labels } });
  const binding = await cluster.apply<ClusterRoleBinding>({
    ...typeMeta(ClusterRoleBinding),
    metadata: { name, labels },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: NAMESPACE, name }],
  });
  // The binding owns the rest, so that one deletion revokes everything, even when the account makes it itself.
  const metadata = { namespace: NAMESPACE, name, labels, ownerReferences: ownedBy(binding) };
  await cluster.apply({ ...typeMeta(ServiceAccount), metadata });
  await cluster.apply<Secret>({
    ...typeMeta(Secret),
    metadata: { ...metadata, annotations: { 'kubernetes.io/service-account.name': name } },
    type: 'kubernetes.io/service-account-token',
  });

  const token = await poll(async () => (await cluster.find(Secret, metadata))?.data?.token, {
    timeoutMs: TOKEN_LIMIT_MS,
    signal,
  });
  if (token) return Buffer.from(token, 'base64').toString();
  throw new Error(
    `${cluster.name} issued no token for ${NAMESPACE}/${name} within 30 s; check that its controller manager runs`,
  );
}

export async function revokeAccess(cluster: Client, name: string): Promise<void> {
  await cluster.delete(ClusterRoleBinding, { name }, { timeoutMs: 5000 });
}
