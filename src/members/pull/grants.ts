import { Cluster } from '../../api/cluster/cluster.ts';
import { AGENT_USER_PREFIX, agentUser, REQUEST_PREFIXES } from '../../api/cluster/registration.ts';
import { ANNOTATIONS, LABELS } from '../../api/keys.ts';
import { isPull } from '../../delivery/member.ts';
import { executionNamespace, memberOf } from '../../delivery/names.ts';
import type { Client } from '../../kube/client.ts';
import { sameJson } from '../../kube/json.ts';
import { ClusterRole, Namespace } from '../../kube/kinds.ts';
import { isBeingDeleted, type Kind, type UntypedObject } from '../../kube/object.ts';
import { binding, grant, userNamed } from '../../kube/rbac.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { Informer } from '../../runtime/informer.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { AGENT_ROLE, REQUESTS } from './fleet-grants.ts';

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
  await Promise.all(grantsOf(member, '').map((object) => fleet.delete(object, object.metadata)));
}

function grantsOf(member: string, registration: string): UntypedObject[] {
  const name = AGENT_USER_PREFIX + member;
  const metadata = { name, labels: { [LABELS.system]: 'true', [LABELS.agentOf]: member } };
  const agent = userNamed(agentUser(member, registration));
  const ownCluster = { apiGroups: ['cluster.karmada.io'], resourceNames: [member] };
  const rules = [
    { ...ownCluster, resources: ['clusters'], verbs: ['get', 'list', 'watch'] },
    { ...ownCluster, resources: ['clusters/status'], verbs: ['patch'] },
    { ...REQUESTS, verbs: ['create'] },
    { ...REQUESTS, resourceNames: [REQUEST_PREFIXES.agent + member], verbs: ['get', 'delete'] },
  ];
  const beside = { ...metadata, namespace: executionNamespace(member) };
  return [
    ...grant(metadata, rules, agent),
    binding(beside, { kind: ClusterRole.kind, name: AGENT_ROLE }, agent),
  ];
}

function termsOf(object: UntypedObject | undefined): unknown[] {
  return [object?.rules, object?.subjects];
}
