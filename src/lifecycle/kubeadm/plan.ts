import { KUBEADM_ANNOTATIONS } from '../../api/kubeadm/keys.ts';
import { hasAnnotation } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { hasBeenProvisioned } from '../machines.ts';
import { awaitsRelease, planRelease, planStrayRemoval, straysIn, whyIndispensable } from './membership.ts';
import { planRemediation } from './remediation.ts';
import { nameOf, wait, type Replica, type Situation, type Step } from './situation.ts';

const CERTIFICATE_DAYS = 365;

/** The one thing to do next for a control plane: finish a deletion, repair, roll out, or scale, in that order. */
export function plan(situation: Situation): Step {
  const leaving = situation.replicas.filter(({ machine }) => isBeingDeleted(machine));
  const releases = leaving
    .filter(({ machine }) => awaitsRelease(machine))
    .map((each) => planRelease(situation, each));
  const release = releases.find(isAction) ?? planStrayRemoval(situation);
  if (release) return release;
  const going = leaving.find(({ machine }) => !awaitsRelease(machine));
  if (going) return wait(`${nameOf(going)} is being deleted`);

  const repair = planRemediation(situation);
  // A Machine that etcd cannot do without is freed by the repair of another, or by a new one.
  const [held] = releases;
  if (held) return [repair, planRelief(situation, leaving)].find(isAction) ?? held;
  const change = planChange(situation);
  // Filling a gap comes first, or a health check that fails every Machine would shrink the control plane to one.
  const isShort = situation.replicas.length < situation.controlPlane.spec.replicas;
  return (isShort ? [change, repair] : [repair, change]).find(isAction) ?? repair ?? change;
}

function planChange(situation: Situation): Step {
  const { controlPlane, isInitialized, replicas } = situation;
  const { replicas: wanted, rollout } = controlPlane.spec;
  const [first] = replicas;
  if (!first) {
    return isInitialized
      ? wait('No Machine is left to join; restore the cluster from a backup, or create it anew')
      : create(situation);
  }
  if (!isInitialized) {
    // So that mending a template is enough. One that has booted may hold a cluster that is only out of reach.
    if (first.outdated && !hasBeenProvisioned(first.machine)) {
      return { action: 'delete', machine: first.machine };
    }
    return wait(`Waiting for ${nameOf(first)} to initialise the cluster`);
  }
  if (replicas.some(({ outdated }) => outdated)) {
    const surge = Number(rollout?.strategy?.rollingUpdate?.maxSurge ?? 1);
    const mistake = rolloutMistake(situation, surge);
    if (mistake) return wait(mistake);
    return replicas.length < wanted + surge ? planGrowth(situation) : planShrinking(situation);
  }
  if (replicas.length === wanted) return { action: 'rest' };
  return replicas.length < wanted ? planGrowth(situation) : planShrinking(situation);
}

function rolloutMistake({ controlPlane: { spec } }: Situation, surge: number): string | undefined {
  if (surge === 0 && spec.replicas < 3) return 'A rollout with maxSurge 0 needs at least 3 replicas';
  const valid =
    spec.kubeadmConfigSpec?.clusterConfiguration?.certificateValidityPeriodDays ?? CERTIFICATE_DAYS;
  return (spec.rollout?.before?.certificatesExpiryDays ?? 0) >= valid
    ? `rollout.before.certificatesExpiryDays must be less than the ${valid} days for which certificates are valid`
    : undefined;
}

function planGrowth(situation: Situation): Step {
  const { controlPlane, members, replicas } = situation;
  // A replacement does not wait for the others' pods, only for what kubeadm itself needs.
  const isRepair =
    hasAnnotation(controlPlane, KUBEADM_ANNOTATIONS.remediationInProgress) &&
    replicas.every(({ machine }) => machine.status?.nodeRef) &&
    replicas.some(({ problem }) => !problem) &&
    (members === undefined || (Array.isArray(members) && members.every(({ problem }) => !problem)));
  const why = whyUnsettled(situation, isRepair ? [] : replicas);
  return why ? wait(why) : create(situation);
}

function planShrinking(situation: Situation): Step {
  const { replicas } = situation;
  const victim = victimIn(situation);
  if (!victim) return { action: 'rest' };
  const why = whyUnsettled(
    situation,
    replicas.filter((other) => other !== victim),
  );
  if (why) return wait(why);
  const needed = whyIndispensable(situation, victim.machine);
  return needed
    ? wait(`${nameOf(victim)} cannot go, as ${needed}`)
    : { action: 'delete', machine: victim.machine };
}

/** Someone has deleted the last Machine. It still runs, so another can join it and take etcd's data over. */
function planRelief(situation: Situation, leaving: Replica[]): Step | undefined {
  return leaving.length === situation.replicas.length ? planGrowth(situation) : undefined;
}

function whyUnsettled({ members, replicas: all }: Situation, replicas: Replica[]): string | undefined {
  const sick = replicas.find(({ problem }) => problem);
  if (sick) return `${nameOf(sick)}: ${sick.problem}`;
  const isEveryNodeKnown = all.every(({ machine }) => machine.status?.nodeRef);
  const [stray] = Array.isArray(members) && isEveryNodeKnown ? straysIn(members, all) : [];
  return stray && `The etcd member ${stray.name || stray.id} has no Machine; restore that, or stop its host`;
}

/** In the failure domain that will have the fewest Machines once the outdated are gone, and then that has now. */
function create({ replicas, failureDomains }: Situation): Step {
  const current = replicas.filter(({ outdated }) => !outdated);
  const [failureDomain] = failureDomains.toSorted(
    (left, right) =>
      countIn(current, left) - countIn(current, right) || countIn(replicas, left) - countIn(replicas, right),
  );
  return { action: 'create', failureDomain };
}

/** Of the first group that has any, the oldest in the fullest failure domain. One that is no longer offered is fullest. */
function victimIn({ replicas, failureDomains }: Situation): Replica | undefined {
  const marked = replicas.filter(({ machine }) => hasAnnotation(machine, ANNOTATIONS.deleteMachine));
  const outdated = replicas.filter((each) => each.outdated);
  const groups = [
    marked.filter((each) => each.outdated),
    marked,
    outdated.filter((each) => each.problem),
    outdated,
    replicas.filter((each) => each.problem),
    replicas,
  ];
  const crowd = ({ machine: { spec } }: Replica): number =>
    failureDomains.includes(spec.failureDomain ?? '')
      ? countIn(replicas, spec.failureDomain)
      : replicas.length + 1;
  return groups.find((group) => group.length > 0)?.toSorted((left, right) => crowd(right) - crowd(left))[0];
}

function countIn(replicas: Replica[], failureDomain: string | undefined): number {
  return replicas.filter(({ machine }) => machine.spec.failureDomain === failureDomain).length;
}

function isAction(step: Step | undefined): step is Step {
  return step !== undefined && step.action !== 'wait' && step.action !== 'rest';
}
