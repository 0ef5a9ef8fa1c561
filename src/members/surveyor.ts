import type { Cluster } from '../api/cluster/cluster.ts';
import type { Member } from '../delivery/member.ts';
import type { Informer } from '../runtime/informer.ts';
import { startLoop, type Loop } from '../runtime/loop.ts';
import type { StatusWriter } from '../runtime/status.ts';
import { survey } from './survey.ts';

// A survey lists every pod, so the next one waits this many times as long as it took.
const REST_FACTOR = 10;
const SHORTEST_REST_MS = 500;

/** Puts what a member is and has into its Cluster's status, whenever its name is enqueued and it answers. */
export function startSurveys(
  member: Member,
  clusters: Informer<Cluster>,
  statuses: StatusWriter<Cluster>,
  isAnswering: () => boolean,
): Loop {
  const { scope, name } = member;
  const { clock } = scope.services;
  let nextAt = 0;
  return startLoop(scope, {
    name: 'survey',
    logFields: { member: name },
    async reconcile(_name, { requeueAfter, signal }) {
      const startedAt = clock.now();
      if (startedAt < nextAt) return requeueAfter(nextAt - startedAt);
      if (!isAnswering()) return;
      try {
        const facts = await survey(member.connect().client, { signal });
        const cluster = clusters.get(name);
        if (cluster) await statuses.update(cluster, (status) => status.assign(facts));
      } finally {
        nextAt = clock.now() + Math.max(SHORTEST_REST_MS, (clock.now() - startedAt) * REST_FACTOR);
      }
    },
  });
}
