import type { Cluster } from '../../api/cluster/cluster.ts';
import type { MemberStatus } from '../../api/work/binding.ts';
import type { Work } from '../../api/work/work.ts';
import { conditionIn } from '../../delivery/health.ts';
import { manifestOf } from '../../delivery/manifest.ts';
import { isAway, isPull } from '../../delivery/member.ts';
import { appliedCondition } from '../../delivery/work-status.ts';
import { compareText, sameJson, valueAt } from '../../kube/json.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { findCondition } from '../../runtime/conditions.ts';
import type { Decision } from '../decide.ts';
import { pathOf } from '../kinds.ts';
import type { Rendering } from '../render-works.ts';
import { replicasOf } from '../replicas.ts';

/** What one member has said about its copy of a template. */
export interface Report extends Answer {
  /** It is tainted unreachable, so this is only what it last said. */
  away: boolean;
  /** How many replicas it should run. */
  wanted: number | undefined;
}

interface Answer extends MemberStatus {
  applied: boolean;
  /** Its executor has yet to answer, and will soon. */
  pending: boolean;
}

/** A report for each member that should have a copy, in order of name. */
export function reportsOf(
  decision: Decision,
  { works, failures }: Rendering,
  stored: ReadonlyMap<string, Work>,
  members: Cluster[],
): Report[] {
  const away = new Set(members.filter(isAway).map(({ metadata }) => metadata.name));
  const pulling = new Set(members.filter(isPull).map(({ metadata }) => metadata.name));
  const answers = [
    ...[...works].map(([member, work]) => {
      const answer = answerOf(member, work, stored.get(member), !decision.frozen);
      // An agent that is away cannot say so, and the others' reports must not wait for it.
      if (!answer.pending || !away.has(member) || !pulling.has(member)) return answer;
      const appliedMessage = `${member} is not ready; this will be applied when it is`;
      return { ...answer, pending: false, appliedMessage };
    }),
    // The member keeps whatever copy it had.
    ...[...failures].map(([member, { message }]) => ({
      ...lastSeen(member, stored.get(member)),
      applied: false,
      pending: false,
      appliedMessage: message,
    })),
  ];
  const statuses = [
    decision.template.status,
    ...[...stored].map(([member, work]) => lastSeen(member, work).status),
  ];
  const reportsReadiness =
    decision.traits.custom !== undefined && statuses.some((status) => conditionIn(status, 'Ready'));
  return answers
    .map((answer) => {
      const manifest = manifestOf(works.get(answer.clusterName) ?? stored.get(answer.clusterName));
      const retained = answer.status?.retainedReplicas;
      const share = manifest
        ? replicasOf(manifest, decision.traits)
        : decision.targets.find(({ name }) => name === answer.clusterName)?.replicas;
      const wanted = typeof retained === 'number' ? retained : share;
      const report = { ...answer, away: away.has(answer.clusterName), wanted };
      return report.health === 'Healthy' && isStillStarting(report, decision, reportsReadiness)
        ? { ...report, health: 'Unknown' as const }
        : report;
    })
    .toSorted((left, right) => compareText(left.clusterName, right.clusterName));
}

/** The members that are left out of readiness. If none can be reached, none is. */
export function absentAmong(reports: Report[]): Report[] {
  return reports.every(({ away }) => away) ? [] : reports.filter(({ away }) => away);
}

/** The executor takes a custom object that says nothing for healthy. Its CRD and its siblings may know better. */
function isStillStarting(
  { status, wanted = 0 }: Report,
  { traits }: Decision,
  reportsReadiness: boolean,
): boolean {
  if (conditionIn(status, 'Ready')) return false;
  const scale = traits.custom?.scale;
  return (
    reportsReadiness ||
    (scale !== undefined && Number(valueAt({ status }, ...pathOf(scale.statusReplicasPath)) ?? 0) < wanted)
  );
}

/** A member counts as applied only for the manifest that it should have now, not for an earlier one. */
function answerOf(
  clusterName: string,
  desired: Work,
  stored: Work | undefined,
  isBeingSent: boolean,
): Answer {
  if (!stored || isBeingDeleted(stored)) return { clusterName, applied: false, pending: true };
  const seen = lastSeen(clusterName, stored);
  const answer = appliedCondition(stored);
  if (!sameJson(stored.spec.workload, desired.spec.workload)) {
    if (isBeingSent) return { ...seen, applied: false, pending: true };
    return {
      ...seen,
      applied: false,
      pending: false,
      appliedMessage: 'The copy is of an earlier version of the template',
    };
  }
  const dispatching = findCondition(stored.status, 'Dispatching');
  if (
    !answer &&
    dispatching?.status === 'False' &&
    dispatching.observedGeneration === stored.metadata.generation
  ) {
    return {
      ...seen,
      applied: false,
      pending: false,
      appliedMessage: `The Work ${stored.metadata.name} is suspended`,
    };
  }
  return {
    ...seen,
    applied: answer?.status === 'True',
    pending: !answer,
    appliedMessage: answer?.status === 'False' ? answer.message : undefined,
  };
}

function lastSeen(clusterName: string, stored: Work | undefined): MemberStatus {
  const [entry] = stored?.status?.manifestStatuses ?? [];
  return { clusterName, health: entry?.health ?? 'Unknown', status: entry?.status };
}
