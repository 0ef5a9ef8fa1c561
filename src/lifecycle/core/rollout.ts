import type { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import { amountOf } from './scale-down.ts';

/** One MachineSet, as a rollout sees it. */
export interface SetState {
  replicas: number;
  /** Whether each of its Machines is available, in the order in which it would delete them. */
  machines: boolean[];
  /** How many of those are being deleted. */
  deleting: number;
}

export interface Limits {
  desired: number;
  surge: number;
  unavailable: number;
}

/** The next count for the current set, and for each old one. */
export interface Step {
  current: number;
  old: number[];
}

export function limitsOf({ replicas: desired = 1, rollout }: MachineDeployment['spec']): Limits {
  if (rollout?.strategy?.type === 'OnDelete') return { desired, surge: 0, unavailable: 0 };
  const { maxSurge = 1, maxUnavailable = 0 } = rollout?.strategy?.rollingUpdate ?? {};
  const [surge, unavailable] = [
    amountOf(maxSurge, desired, Math.ceil),
    amountOf(maxUnavailable, desired, Math.floor),
  ];
  // With neither, nothing could ever move.
  return { desired, surge, unavailable: Math.min(desired, surge + unavailable === 0 ? 1 : unavailable) };
}

/** Never more Machines than desired + surge, and never a step that leaves fewer available than desired - unavailable. */
export function rollingUpdate(
  current: SetState,
  old: SetState[],
  { desired, surge, unavailable }: Limits,
): Step {
  const room = desired + surge - sum([current, ...old].map(size));
  const next = { ...current, replicas: Math.min(desired, current.replicas + Math.max(0, room)) };

  const least = desired - unavailable;
  let spare = sum([next, ...old].map(countAvailable)) - least;
  // An unavailable old Machine may yet recover, so it goes only as fast as new ones prove to work.
  let removable = sum(old.map(({ replicas }) => replicas)) + countAvailable(next) - least;
  const lowered = old.map((set) => {
    let { replicas } = set;
    for (const isAvailable of staying(set)) {
      if (removable <= 0 || (isAvailable && spare <= 0)) break;
      spare -= Number(isAvailable);
      removable--;
      replicas--;
    }
    return replicas;
  });
  return { current: next.replicas, old: lowered };
}

/** Old sets shrink only as their Machines are deleted, or with the deployment; the current one fills the gaps. */
export function onDelete(current: SetState, old: SetState[], { desired }: Limits): Step {
  const left = old.map(({ replicas, machines, deleting }) => Math.min(replicas, machines.length - deleting));
  const lowered = shrink(left, sum(left) + current.replicas - desired);
  const room = desired - sum([current, ...old].map(size));
  return { current: Math.min(desired, current.replicas + Math.max(0, room)), old: lowered };
}

/** Follows the deployment's count and replaces nothing. The counts are oldest first. */
export function scaleOnly(counts: number[], { desired, surge }: Limits): number[] {
  const missing = desired - sum(counts);
  if (missing > 0) {
    return counts.map((count, index) => (index === counts.length - 1 ? count + missing : count));
  }
  const isMidRollout = counts.filter(Boolean).length > 1 && desired > 0;
  return shrink(counts, -missing - (isMidRollout ? surge : 0));
}

function shrink(counts: number[], by: number): number[] {
  return counts.map((count, index) => Math.max(0, count - Math.max(0, by - sum(counts.slice(0, index)))));
}

/** The Machines that a set keeps at its present count, with those that it has yet to make first. */
function staying({ replicas, machines }: SetState): boolean[] {
  const unmade = Array.from({ length: Math.max(0, replicas - machines.length) }, () => false);
  return [...unmade, ...machines.slice(Math.max(0, machines.length - replicas))];
}

function countAvailable(set: SetState): number {
  return staying(set).filter(Boolean).length;
}

function size({ replicas, machines }: SetState): number {
  return Math.max(replicas, machines.length);
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}
