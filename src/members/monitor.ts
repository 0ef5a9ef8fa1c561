import { Cluster } from '../api/cluster/cluster.ts';
import type { Member } from '../delivery/member.ts';
import { ApiError, messageOf } from '../kube/errors.ts';
import type { NewCondition } from '../runtime/conditions.ts';
import type { Connection } from '../runtime/connection.ts';
import { startLoop } from '../runtime/loop.ts';
import { StatusWriter } from '../runtime/status.ts';
import { clusterIdOf, survey } from './survey.ts';
import { earlierTwin } from './twins.ts';

const PROBE_EVERY_MS = 10_000;
const PROBE_AGAIN_MS = 2000;
const PROBE_LIMIT_MS = 5000;
// One lost probe is not an outage.
const FAILURES_TO_BE_UNREADY = 2;
// A survey lists every pod, so the next one waits this many times as long as it took.
const SURVEY_REST_FACTOR = 10;
const SHORTEST_SURVEY_REST_MS = 500;

type Verdict = Omit<NewCondition, 'type'>;

const READY: Verdict = { status: 'True', reason: 'ClusterReady', message: 'The member answers and is ready' };

/** Keeps a member's Cluster status true, and writes only when that changes. Returns a way to ask for an early look. */
export function monitorMember(member: Member, fleet: Connection): () => void {
  const { scope, name } = member;
  const { clock } = scope.services;
  const clusters = fleet.informer(Cluster);
  const loop = { name: 'member', logFields: { member: name } };
  const statuses = new StatusWriter(scope, loop.name, fleet.client, clusters, () => {
    probes.enqueue(name);
    surveys.enqueue(name);
  });
  let failures = 0;
  let nextSurveyAt = 0;

  const probes = startLoop(scope, {
    ...loop,
    async reconcile(_name, { requeueAfter, signal }) {
      const cluster = clusters.get(name);
      if (!cluster) return;
      const verdict = await probe(member, cluster, fleet);
      signal.throwIfAborted();
      failures = verdict.status === 'True' ? 0 : failures + 1;
      requeueAfter(failures > 0 ? PROBE_AGAIN_MS : PROBE_EVERY_MS);
      if (failures > 0 && failures < FAILURES_TO_BE_UNREADY) return;
      if (failures === 0) surveys.enqueue(name);
      await report(cluster, verdict);
    },
  });

  const surveys = startLoop(scope, {
    ...loop,
    name: 'survey',
    async reconcile(_name, { requeueAfter, signal }) {
      const startedAt = clock.now();
      if (startedAt < nextSurveyAt) return requeueAfter(nextSurveyAt - startedAt);
      if (failures > 0) return;
      try {
        const facts = await survey(member.connect().client, { signal });
        const cluster = clusters.get(name);
        if (cluster) await statuses.update(cluster, (status) => status.assign(facts));
      } finally {
        nextSurveyAt =
          clock.now() + Math.max(SHORTEST_SURVEY_REST_MS, (clock.now() - startedAt) * SURVEY_REST_FACTOR);
      }
    },
  });

  function report(cluster: Cluster, verdict: Verdict): Promise<void> {
    return statuses.update(cluster, (status) => {
      const before = status.condition('Ready');
      // The wording of a network error varies from try to try, which is no reason to write.
      if (
        verdict.status === 'False' &&
        before?.reason === verdict.reason &&
        failures > FAILURES_TO_BE_UNREADY
      ) {
        return;
      }
      status.set({ type: 'Ready', ...verdict });
      if (verdict.status === (before?.status ?? 'True')) return;
      fleet.events[verdict.status === 'True' ? 'normal' : 'warning'](
        cluster,
        verdict.reason,
        verdict.message,
      );
    });
  }

  probes.enqueue(name);
  return () => surveys.enqueue(name, 'backlog');
}

async function probe(member: Member, cluster: Cluster, fleet: Connection): Promise<Verdict> {
  let id: string | undefined;
  try {
    const { client } = member.connect();
    const call = { timeoutMs: PROBE_LIMIT_MS };
    [id] = await Promise.all([
      clusterIdOf(client, call),
      client.request({ ...call, path: '/readyz', action: 'check readiness' }),
    ]);
  } catch (error) {
    return unready(error instanceof ApiError ? 'ClusterNotReady' : 'ClusterNotReachable', messageOf(error));
  }
  // A record that was written by hand may lack the id, without which a second record of one cluster goes unseen.
  const record =
    cluster.spec.id === undefined
      ? await fleet.client.patch(Cluster, cluster.metadata, { spec: { id } })
      : cluster;
  if (id !== record.spec.id) {
    return unready(
      'ClusterReplaced',
      `${cluster.spec.apiEndpoint} is no longer the cluster that joined; unjoin it and join again`,
    );
  }
  const twin = earlierTwin(record, fleet.informer(Cluster).list());
  return twin
    ? unready(
        'DuplicateCluster',
        `This cluster is already the member ${twin.metadata.name}; unjoin one of them`,
      )
    : READY;
}

function unready(reason: string, message: string): Verdict {
  return { status: 'False', reason, message };
}
