import { ManagedClusterAddOn, optsOut } from '../../api/add-on/add-on.ts';
import { CLUSTER_PROXY } from '../../api/add-on/keys.ts';
import { Cluster } from '../../api/cluster/cluster.ts';
import { Secret } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { startLoop } from '../../runtime/loop.ts';
import { onMemberChange } from '../add-ons/context.ts';
import type { ProxyHub } from './deploy-server.ts';
import { enrolledMember, enrolmentIn, holderOf, newEnrolment } from './enrolments.ts';
import type { Site } from './site.ts';

/** Each member with the add-on has an enrolment, and no other name has. Deleting one ends that member's tunnels. */
export function keepEnrolments(site: Site, { management, fleet }: ProxyHub): void {
  const { scope, enrolments, connection } = site;
  const [clusters, addOns] = [fleet.informer(Cluster), management.informer(ManagedClusterAddOn)];
  const loop = startLoop(scope, {
    name: 'tunnel-enrolment',
    waitFor: [clusters, addOns, enrolments],
    async reconcile(name) {
      const [cluster, stored] = [clusters.get(name), site.enrolmentOf(name)];
      const hasAddOn = addOns.get({ namespace: name, name: CLUSTER_PROXY }) !== undefined;
      const member =
        cluster && !isBeingDeleted(cluster) && hasAddOn && !optsOut(cluster, CLUSTER_PROXY)
          ? cluster
          : undefined;
      if (!stored) {
        if (member) await connection.client.create(newEnrolment(site.namespace, member));
      } else if (!member || enrolmentIn(stored).holder !== holderOf(member)) {
        await connection.client.delete(Secret, stored.metadata, {
          preconditions: { uid: stored.metadata.uid },
        });
      }
    },
  });
  function enqueue(member: string | undefined): void {
    if (member) loop.enqueue(member, 'backlog');
  }
  onMemberChange(scope, clusters, enqueue);
  addOns.subscribe(scope, ({ object }) => enqueue(object.metadata.namespace));
  enrolments.subscribe(scope, ({ object }) => enqueue(enrolledMember(object)));
}
