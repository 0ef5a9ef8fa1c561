import { Cluster } from '../api/cluster/cluster.ts';
import { TAINTS } from '../api/keys.ts';
import type { Member } from '../delivery/member.ts';
import type { Connection } from '../runtime/connection.ts';
import { startLoop } from '../runtime/loop.ts';
import { StatusWriter } from '../runtime/status.ts';
import { probe, READY, type Verdict } from './probe.ts';
import { startSurveys } from './surveyor.ts';
import { setTaints, taintLimitOf, withOutageTaint } from './taints.ts';

const PROBE_EVERY_MS = 10_000;
const PROBE_AGAIN_MS = 2000;
const PROBE_LIMIT_MS = 5000;
const SHORTEST_PROBE_LIMIT_MS = 2000;
// The taint is due this much before its time, so that it is stored by then.
const WRITE_ALLOWANCE_MS = 1000;
// One lost probe is not an outage.
const FAILURES_TO_BE_UNREADY = 2;

/** Keeps a member's status and outage taint true, writing only changes. Returns a way to ask for an early look. */
export function monitorMember(member: Member, fleet: Connection, taintAfterSeconds?: number): () => void {
  const { scope, name } = member;
  const { clock } = scope.services;
  const clusters = fleet.informer(Cluster);
  const loop = { name: 'member', logFields: { member: name } };
  const statuses = new StatusWriter(scope, loop.name, fleet.client, clusters, () => {
    probes.enqueue(name);
    surveys.enqueue(name);
  });
  let failures = 0;
  let lastReadyAt = clock.now();
  let known: Verdict | undefined;

  const probes = startLoop(scope, {
    ...loop,
    async reconcile(_name, { requeueAfter, signal }) {
      const cluster = clusters.get(name);
      if (!cluster) return;
      const limitMs = taintLimitOf(cluster, taintAfterSeconds);
      const timeoutMs = Math.min(PROBE_LIMIT_MS, Math.max(SHORTEST_PROBE_LIMIT_MS, limitMs / 6));
      const verdict = await probe(member, cluster, fleet, timeoutMs);
      signal.throwIfAborted();
      failures = verdict.status === 'True' ? 0 : failures + 1;
      requeueAfter(Math.min(failures > 0 ? PROBE_AGAIN_MS : PROBE_EVERY_MS, limitMs / 3));
      if (failures > 0 && failures < FAILURES_TO_BE_UNREADY) return;
      if (failures === 0) {
        lastReadyAt = clock.now();
        surveys.enqueue(name);
      }
      known = verdict;
      taints.enqueue(name);
      await report(cluster, verdict);
    },
  });

  // A loop of its own, so that a probe which hangs does not make the taint late.
  const taints = startLoop(scope, {
    ...loop,
    name: 'taint',
    async reconcile(_name, { requeueAfter }) {
      const cluster = clusters.get(name);
      if (!cluster || !known) return;
      const wait = lastReadyAt + taintLimitOf(cluster, taintAfterSeconds) - WRITE_ALLOWANCE_MS - clock.now();
      if (known !== READY && wait > 0) return requeueAfter(wait);
      const key = known.reason === 'ClusterNotReachable' ? TAINTS.unreachable : TAINTS.notReady;
      await setTaints(
        fleet.client,
        cluster,
        withOutageTaint(cluster.spec.taints ?? [], known === READY ? undefined : key),
        clock.now(),
      );
    },
  });

  const surveys = startSurveys(member, clusters, statuses, () => failures === 0);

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

  clusters.subscribe(scope, ({ object, previous }) => {
    if (object.metadata.name !== name || !previous) return;
    if (taintLimitOf(object, taintAfterSeconds) !== taintLimitOf(previous, taintAfterSeconds)) {
      probes.enqueue(name);
    }
  });
  probes.enqueue(name);
  return () => surveys.enqueue(name, 'backlog');
}
