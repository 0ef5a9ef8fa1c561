import { Cluster } from '../../api/cluster/cluster.ts';
import { AGENT_USER_PREFIX, agentUser, REQUEST_PREFIXES } from '../../api/cluster/registration.ts';
import { ANNOTATIONS, LABELS } from '../../api/keys.ts';
import { isPull } from '../../delivery/member.ts';
import { executionNamespace, memberOf } from '../../delivery/names.ts';
import type { Client } from '../../kube/client.ts';
import { sameJson } from '../../kube/json.ts';
import { ClusterRole, ClusterRoleBinding, Namespace, RoleBinding } from '../../kube/kinds.ts';
import { isBeingDeleted, typeMeta, type Kind, type UntypedObject } from '../../kube/object.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { Informer } from '../../runtime/informer.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { AGENT_ROLE, RBAC, REQUESTS } from './fleet-grants.ts';

const OF_AGENTS: LabelSelector = { matchExpressions: [{ key: LABELS.agentOf, operator: 'Exists' }] };

/** The registration whose agent may act for this member. None may for a push member, or for one that is leaving. */
export function registrationOf(cluster: Cluster | undefined): string | undefined {
  if (!cluster || !isPull(cluster) || isBeingDeleted(cluster)) return undefined;
  return cluster.metadata.annotations?.[ANNOTATIONS.registration] || undefined;
}

/** Lets each pull member's current agent in, and no other. A certificate cannot be revoked, but its rights can. */
export function keepAgentGrants(scope: Scope, fleet: Connection): void {
  const clusters = fleet.informer(Cluster);
  const namespaces = fleet.informer(Namespace);
  const cacheOf = (kind: Kind): Informer<UntypedObject> => fleet.informer(kind, { labels: OF_AGENTS });
  const caches = grantsOf('', '').map(cacheOf);
  const hasRoom = ({ metadata }: UntypedObject): boolean => {
    const namespace = namespaces.get(metadata.namespace ?? '');
    return !metadata.namespace || (namespace !== undefined && !isBeingDeleted(namespace));
  };

  const loop = startLoop(scope, {
    name: 'agent-grants',
    waitFor: [clusters, namespaces, ...caches],
    async reconcile(member) {
      const registration = registrationOf(clusters.get(member));
      for (const wanted of grantsOf(member, registration ?? '')) {
        const stored = cacheOf(wanted).get(wanted.metadata);
        if (!registration) {
          if (stored) await fleet.client.delete(stored, stored.metadata);
        } else if (hasRoom(wanted) && !sameJson(termsOf(stored), termsOf(wanted))) {
          await fleet.client.apply(wanted, { force: true });
        }
      }
    },
  });
  clusters.subscribe(scope, ({ object, previous, current }) => {
    if (registrationOf(previous) !== registrationOf(current)) loop.enqueue(object.metadata.name);
  });
  namespaces.subscribe(scope, ({ object }) => {
    const member = memberOf(object.metadata.name);
    if (member) loop.enqueue(member, 'backlog');
  });
  for (const cache of caches) {
    cache.subscribe(scope, ({ object }) =>
      loop.enqueue(object.metadata.labels?.[LABELS.agentOf] ?? '', 'backlog'),
    );
  }
}

export async function revokeAgent(fleet: Client, member: string): Promise<void> {
  await Promise.all(grantsOf(member, '').map((grant) => fleet.delete(grant, grant.metadata)));
}

function grantsOf(member: string, registration: string): UntypedObject[] {
  const name = AGENT_USER_PREFIX + member;
  const metadata = { name, labels: { [LABELS.system]: 'true', [LABELS.agentOf]: member } };
  const subjects = [{ apiGroup: RBAC, kind: 'User', name: agentUser(member, registration) }];
  const roleRef = { apiGroup: RBAC, kind: ClusterRole.kind, name };
  const ownCluster = { apiGroups: ['cluster.karmada.io'], resourceNames: [member] };
  const rules = [
    { ...ownCluster, resources: ['clusters'], verbs: ['get', 'list', 'watch'] },
    { ...ownCluster, resources: ['clusters/status'], verbs: ['patch'] },
    { ...REQUESTS, verbs: ['create'] },
    { ...REQUESTS, resourceNames: [REQUEST_PREFIXES.agent + member], verbs: ['get', 'delete'] },
  ];
  return [
    { ...typeMeta(ClusterRole), metadata, rules },
    { ...typeMeta(ClusterRoleBinding), metadata, roleRef, subjects },
    {
      ...typeMeta(RoleBinding),
      metadata: { ...metadata, namespace: executionNamespace(member) },
      roleRef: { ...roleRef, name: AGENT_ROLE },
      subjects,
    },
  ];
}

function termsOf(grant: UntypedObject | undefined): unknown[] {
  return [grant?.rules, grant?.subjects];
}
