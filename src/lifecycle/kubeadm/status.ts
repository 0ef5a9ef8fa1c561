import type { KubeadmControlPlane } from '../../api/kubeadm/control-plane.ts';
import { KUBEADM_ANNOTATIONS } from '../../api/kubeadm/keys.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import type { NewCondition } from '../../runtime/conditions.ts';
import type { StatusDraft } from '../../runtime/status.ts';
import { condition, unless } from '../conditions.ts';
import { countMachines, machineConditions, withV } from '../machines.ts';
import { KUBERNETES_PODS } from './health.ts';
import { hasQuorum, straysIn } from './membership.ts';
import { remediationIn } from './remediation.ts';
import { nameOf, type Replica, type Situation, type Step } from './situation.ts';

type Draft = StatusDraft<KubeadmControlPlane>;

const COMPONENTS_HEALTHY = 'ControlPlaneComponentsHealthy';
const ETCD_HEALTHY = 'EtcdClusterHealthy';
const OUT_OF_REACH = 'ConnectionDown';
// A load balancer takes a while to notice a machine that has gone.
const GRACE_MS = 60_000;

/** Counts and conditions that need nothing from the workload cluster. */
export function reportMachines(
  status: Draft,
  { controlPlane, replicas, isInitialized }: Situation,
  step: Step,
): void {
  const machines = replicas.map(({ machine }) => machine);
  const current = new Set(replicas.filter(({ outdated }) => !outdated).map(({ machine }) => machine));
  const [lowest] = machines
    .flatMap(({ spec }) => withV(spec.version) ?? [])
    .toSorted((left, right) => left.localeCompare(right, 'en', { numeric: true }));
  const last = [
    remediationIn(controlPlane, KUBEADM_ANNOTATIONS.remediationInProgress),
    ...machines.toReversed().map((machine) => remediationIn(machine, KUBEADM_ANNOTATIONS.remediationFor)),
  ].find(Boolean);
  status.assign({
    ...countMachines(machines, (machine) => current.has(machine)),
    ...(isInitialized && { initialization: { controlPlaneInitialized: true }, version: lowest }),
    ...(last && {
      lastRemediation: { machine: last.machine, time: last.timestamp, retryCount: last.retryCount },
    }),
  });
  const obstacle = step.action === 'wait' ? step.why : undefined;
  for (const each of machineConditions(machines, controlPlane.spec.replicas, obstacle)) {
    const isHeldUp = obstacle && each.status === 'True' && ['RollingOut', 'Remediating'].includes(each.type);
    status.set(isHeldUp ? { ...each, message: `${each.message}: ${obstacle}` } : each);
  }
  status.set(
    condition(
      'Progressing',
      step.action !== 'rest',
      step.action === 'rest' ? 'AtRest' : 'Progressing',
      obstacle,
    ),
  );
}

export function reportUninitialized(status: Draft, why: string): void {
  status.set(unless('Initialized', why));
  status.set(unless('Available', why));
}

/** `conditions` are those of each replica's health, in the same order. */
export function reportHealth(
  status: Draft,
  { replicas, members }: Situation,
  conditions: NewCondition[][],
): void {
  const podProblems = conditions.map(
    (all) => all.find((each) => each.type in KUBERNETES_PODS && each.status !== 'True')?.message,
  );
  const named = (replica: Replica, index: number): string[] =>
    podProblems[index] && !isBeingDeleted(replica.machine) && replica.machine.status?.nodeRef
      ? [`${nameOf(replica)}: ${podProblems[index]}`]
      : [];
  const [podProblem] = replicas.flatMap(named);
  const noServer = podProblems.includes(undefined) ? undefined : (podProblem ?? 'No Machine has a Node yet');
  const noQuorum =
    typeof members === 'string'
      ? `etcd: ${members}`
      : members && !hasQuorum(members)
        ? 'etcd has no healthy majority'
        : undefined;

  status.set(unless('Initialized', undefined));
  status.set(healthy(COMPONENTS_HEALTHY, podProblem ?? noServer));
  if (members !== undefined) {
    status.set(
      healthy(ETCD_HEALTHY, typeof members === 'string' ? noQuorum : etcdProblem(members, replicas)),
    );
  }
  status.set(unless('Available', noServer ?? noQuorum));
}

/** Says whether the cluster has been out of reach for so long that what was last seen of it no longer counts. */
export function reportOutOfReach(status: Draft, { members, now }: Situation, why: string): boolean {
  const before = status.condition(COMPONENTS_HEALTHY);
  const isLost =
    !before || (before.reason === OUT_OF_REACH && now - Date.parse(before.lastTransitionTime) >= GRACE_MS);
  status.set(unless('Initialized', undefined));
  status.set(condition(COMPONENTS_HEALTHY, undefined, OUT_OF_REACH, why));
  if (members !== undefined) status.set(condition(ETCD_HEALTHY, undefined, OUT_OF_REACH, why));
  if (isLost || status.condition('Available')?.status !== 'True') status.set(unless('Available', why));
  return isLost;
}

function etcdProblem(
  members: Exclude<Situation['members'], string | undefined>,
  replicas: Replica[],
): string | undefined {
  const sick = members.find(({ problem }) => problem);
  if (sick) return `The member ${sick.name || sick.id} is not healthy: ${sick.problem}`;
  const [stray] = replicas.every(({ machine }) => machine.status?.nodeRef) ? straysIn(members, replicas) : [];
  return stray && `The member ${stray.name} has no Machine`;
}

function healthy(type: string, problem: string | undefined): NewCondition {
  return condition(type, !problem, problem ? 'NotHealthy' : 'Healthy', problem);
}
