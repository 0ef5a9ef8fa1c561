import type { Cluster } from '../../api/cluster/cluster.ts';
import { listOf } from '../../delivery/wording.ts';
import type { Problem } from '../../dispatch/decide.ts';
import type { Plan } from '../../dispatch/plan.ts';
import { absenceOf, type Absence } from '../../dispatch/scheduling/explain.ts';
import { describeObject } from '../../kube/object.ts';
import type { Passed, Stop } from './answer.ts';

const MOST_EXPLAINED = 5;

const FIXES: Record<Problem['reason'] | Absence['reason'], string> = {
  NoClusterFit:
    "Change the policy's placement, or the members' labels or taints. A custom kind needs its CRD dispatched too",
  Unschedulable: 'Ask for fewer replicas or resources, add nodes, or let the policy use more members',
  NoPolicy: 'Add a policy that selects it',
  WaitingForOverrides: 'Create that override policy, or take it out of dependentOverrides',
  WaitingForTemplateChange: 'Edit the object, or take activationPreference out of its policy',
  NotSelected: "Change the policy's clusterAffinity, or the member's labels",
  Tainted: 'Add a toleration to clusterTolerations in the policy, or take the taint off the member',
  KindNotServed: 'Dispatch its CRD to the member with a ClusterPropagationPolicy, or install it there',
  NoSpreadGroup: "Set that on the member's Cluster, or change the policy's spreadConstraints",
  NotProbed: 'See why in "fleetkeel status"',
  NotChosen:
    "Change the policy's weights, groups or spread; setting rescheduleTriggeredAt in the binding places it afresh",
};

/** Where a template's policy places it, or why it cannot. */
export function explainSchedule(plan: Plan, members: Cluster[]): Passed[] | Stop {
  const { problem, targets, divided, placed } = plan;
  if (problem && problem.reason !== 'NoPolicy') {
    const others = members.filter(({ metadata }) => !targets.some(({ name }) => name === metadata.name));
    const details =
      placed && problem.reason === 'NoClusterFit'
        ? others.slice(0, MOST_EXPLAINED).map((cluster) => whyNotOn(cluster, plan).cause)
        : [];
    return {
      step: 'schedule',
      reason: problem.reason,
      cause: problem.message,
      fix: FIXES[problem.reason],
      details,
    };
  }
  if (targets.length === 0) return [];
  const places = targets.map(({ name, replicas }) =>
    divided && replicas !== undefined ? `${name} (${replicas})` : name,
  );
  const moving = plan.evictions.condition?.message;
  return [`It is placed on ${listOf(places)}`, ...(moving ? [moving] : [])].map((detail) => ({
    step: 'schedule',
    detail,
  }));
}

/** Why a member is not to have a copy. */
export function whyNotOn(cluster: Cluster, { policy, placed, problem }: Plan): Stop {
  if (policy && placed) {
    const { reason, text } = absenceOf(cluster, placed);
    return { step: 'schedule', reason, cause: `${describeObject(policy)} ${text}`, fix: FIXES[reason] };
  }
  if (problem) {
    return { step: 'schedule', reason: problem.reason, cause: problem.message, fix: FIXES[problem.reason] };
  }
  const cause = `Nothing that brings it along is on ${cluster.metadata.name}`;
  return { step: 'schedule', reason: 'NotRequired', cause, fix: 'Select it with a policy of its own' };
}
