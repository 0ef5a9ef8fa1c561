import { isEnforcementKind } from '../api/admission/keys.ts';
import { Cluster as Member } from '../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../api/keys.ts';
import { conditionOf } from '../api/lifecycle/contract.ts';
import { RUNS_WORKLOADS } from '../api/lifecycle/keys.ts';
import { Work } from '../api/work/work.ts';
import { addOnOf, memberOf, templateOf } from '../delivery/names.ts';
import { groupKind, isBeingDeleted, keyOf, type Kind, type KubeObject } from '../kube/object.ts';
import type { Connection } from '../runtime/connection.ts';
import { setConditions } from '../runtime/foreign-conditions.ts';
import { startLoop } from '../runtime/loop.ts';
import type { Scope } from '../runtime/scope.ts';
import { originOf } from './enroller.ts';

/** Every member gets Namespaces, add-ons and admission policy, and loses nothing of its own with them. */
export function carriesWorkload(work: Work): boolean {
  const template = templateOf(work);
  const isFurniture = template
    ? groupKind(template) === 'Namespace' || isEnforcementKind(template)
    : addOnOf(work) !== undefined;
  return !isFurniture && !isBeingDeleted(work);
}

const byOccupiedMember = (work: Work): string[] =>
  carriesWorkload(work) ? [memberOf(work.metadata.namespace) ?? ''] : [];

/**
 * Says on each Cluster API cluster whether its member runs dispatched workloads. The management API refuses to
 * delete one that does, and so needs neither the hub nor the fleet API to be up at that moment.
 */
export function reportOccupancy(
  scope: Scope,
  fleet: Connection,
  management: Connection,
  kind: Kind<KubeObject>,
): void {
  const [clusters, members, works] = [
    management.informer(kind),
    fleet.informer(Member),
    fleet.informer(Work),
  ];
  const writer = { client: management.client, clock: scope.services.clock };
  const loop = startLoop(scope, {
    name: 'occupancy',
    waitFor: [clusters, members, works],
    async reconcile(key) {
      const cluster = clusters.get(key);
      if (!cluster || isBeingDeleted(cluster)) return;
      const member = members
        .index(originOf)(key)
        .find(({ metadata }) => works.index(byOccupiedMember).has(metadata.name));
      if (member) {
        const message = `Deleting it needs the annotation ${ANNOTATIONS.allowDelete}`;
        await setConditions(writer, cluster, [
          { type: RUNS_WORKLOADS, status: 'True', reason: 'Dispatched', message },
        ]);
      } else if (conditionOf(cluster, RUNS_WORKLOADS)) {
        await setConditions(writer, cluster, [], [RUNS_WORKLOADS]);
      }
    },
  });
  const consider = (member: Member | undefined): void => {
    for (const key of member ? originOf(member) : []) loop.enqueue(key, 'new');
  };
  clusters.subscribe(scope, ({ object }) => loop.enqueue(keyOf(object.metadata), 'backlog'));
  members.subscribe(scope, ({ object }) => consider(object));
  works.subscribe(scope, ({ object, previous, current }) => {
    if (!previous || !current || isBeingDeleted(current)) {
      consider(members.get(memberOf(object.metadata.namespace) ?? ''));
    }
  });
}
