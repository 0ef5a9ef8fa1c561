import { Cluster } from '../api/cluster/cluster.ts';
import { FINALIZERS } from '../api/keys.ts';
import { Work } from '../api/work/work.ts';
import { isBeingDeleted, keyOf } from '../kube/object.ts';
import type { Connection } from '../runtime/connection.ts';
import { hasFinalizer, removeFinalizer } from '../runtime/finalizers.ts';
import { startLoop } from '../runtime/loop.ts';
import type { Scope } from '../runtime/scope.ts';
import { executionNamespace, memberOf } from './names.ts';

/** Lets deleted Works go whose member has left or is leaving. No executor runs for them, and their copies stay. */
export function releaseAbandonedWorks(scope: Scope, fleet: Connection): void {
  const works = fleet.informer(Work);
  const clusters = fleet.informer(Cluster);
  const loop = startLoop(scope, {
    name: 'abandoned-work',
    concurrency: 16,
    waitFor: [works, clusters],
    async reconcile(key) {
      const work = works.get(key);
      if (!work || !isBeingDeleted(work) || !hasFinalizer(work, FINALIZERS.work)) return;
      const cluster = clusters.get(memberOf(work.metadata.namespace) ?? '');
      if (!cluster || isBeingDeleted(cluster)) await removeFinalizer(fleet.client, work, FINALIZERS.work);
    },
  });
  const consider = (work: Work): void => {
    if (isBeingDeleted(work)) loop.enqueue(keyOf(work.metadata), 'backlog');
  };
  works.subscribe(scope, ({ object }) => consider(object));
  clusters.subscribe(scope, ({ object, current }) => {
    if (!current || isBeingDeleted(current)) {
      works.list(executionNamespace(object.metadata.name)).forEach(consider);
    }
  });
}
