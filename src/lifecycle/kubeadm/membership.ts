import { KUBEADM_ANNOTATIONS } from '../../api/kubeadm/keys.ts';
import { conditionOf, hasAnnotation } from '../../api/lifecycle/contract.ts';
import { HOOKS } from '../../api/lifecycle/keys.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { hasBeenProvisioned } from '../machines.ts';
import { memberOf, type Member } from './health.ts';
import { nameOf, wait, type Replica, type Situation, type Step } from './situation.ts';

// When a member may leave etcd. Each decision rests on what etcd says now, so it can be taken again after a crash.

/** Whether more than half of the voters are healthy. */
export function hasQuorum(members: Member[]): boolean {
  const voters = members.filter(({ isLearner }) => !isLearner);
  return voters.filter(({ problem }) => !problem).length * 2 > voters.length;
}

/** Why this Machine cannot go now, for etcd's sake. */
export function whyIndispensable({ members }: Situation, machine: Machine): string | undefined {
  if (members === undefined) return undefined;
  if (typeof members === 'string') return `etcd's members are not known: ${members}`;
  const member = memberOf(machine, members);
  return member && whyNeeded(member, members);
}

/** It is drained, every other hook is gone, and only ours holds it. */
export function awaitsRelease(machine: Machine): boolean {
  const hooks = Object.keys(machine.metadata.annotations ?? {}).filter((key) =>
    key.startsWith(HOOKS.preTerminate),
  );
  const isAtHook =
    machine.status?.deletion?.waitForPreTerminateHookStartTime ||
    conditionOf(machine, 'Deleting')?.reason === 'WaitingForPreTerminateHook';
  return (
    isBeingDeleted(machine) &&
    hooks.length === 1 &&
    hasAnnotation(machine, KUBEADM_ANNOTATIONS.cleanupHook) &&
    Boolean(isAtHook)
  );
}

/** For a Machine that `awaitsRelease`. Its member must leave while it still runs: one of two cannot remove the other. */
export function planRelease(situation: Situation, replica: Replica): Step {
  const { isInitialized, members, replicas } = situation;
  const { machine } = replica;
  if (!isInitialized || !mayRunEtcd(machine)) return { action: 'release', machine };
  const held = (why: string): Step =>
    wait(`${nameOf(replica)} is held by ${KUBEADM_ANNOTATIONS.cleanupHook}, as ${why}`);
  // A successor's etcd member is there long before its API server, and may yet be given up with its machine.
  const hasSuccessor = replicas.some((other) => other !== replica && other.machine.status?.nodeRef);
  const release = (member?: Member): Step =>
    machine.status?.nodeRef && !hasSuccessor
      ? held('no other Machine has a Node yet')
      : { action: 'release', machine, member };
  if (members === undefined) return release();
  if (typeof members === 'string') return held(`etcd's members are not known: ${members}`);

  const own = memberOf(machine, members);
  // With no Node, it is not known by which name it joined.
  const [stray] = own || machine.status?.nodeRef ? [] : straysIn(members, replicas);
  const rival = joinerIn(members, replicas);
  if (stray && rival) {
    return held(`the etcd member ${stray.name || stray.id} may be its own or that of ${nameOf(rival)}`);
  }
  const member = own ?? stray;
  const why = member && whyNeeded(member, members);
  return why ? held(why) : release(member);
}

/** A member whose Machine is gone counts against the quorum, and kubeadm joins no other while it is there. */
export function planStrayRemoval({ members, replicas, readyNodes }: Situation): Step | undefined {
  if (!Array.isArray(members) || joinerIn(members, replicas)) return undefined;
  const strays = straysIn(members, replicas);
  // One that lives may only have lost its Machine to an incomplete restore.
  const member = strays.find(
    (each) => !each.node && !readyNodes.includes(each.name) && !whyNeeded(each, members),
  );
  return member && { action: 'release', member };
}

export function straysIn(members: Member[], replicas: Replica[]): Member[] {
  const claimed = new Set(replicas.map(({ machine }) => memberOf(machine, members)));
  return members.filter((member) => !claimed.has(member));
}

function whyNeeded(member: Member, members: Member[]): string | undefined {
  const others = members.filter((other) => other !== member);
  if (hasQuorum(others)) return undefined;
  return others.some(({ isLearner }) => !isLearner)
    ? 'etcd would lose its quorum'
    : 'it has the only copy of etcd';
}

/** Any member that is not accounted for may be its own, even if it had no data yet when it was read. */
function joinerIn(members: Member[], replicas: Replica[]): Replica | undefined {
  return replicas.find(({ machine }) => !isBeingDeleted(machine) && !memberOf(machine, members));
}

function mayRunEtcd(machine: Machine): boolean {
  return Boolean(machine.spec.bootstrap.dataSecretName) || hasBeenProvisioned(machine);
}
