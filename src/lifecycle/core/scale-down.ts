import { hasAnnotation, isTrue } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import type { MachineSet } from '../../api/lifecycle/machine-set.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import { compareText } from '../../kube/json.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { oldestFirst } from '../machines.ts';

/** The order in which a set gives its Machines up. A rollout reads it too, to know what a step down would cost. */
export function inDeletionOrder(machines: Machine[], { spec }: MachineSet): Machine[] {
  const order = spec.deletion?.order;
  const byOrder = (left: Machine, right: Machine): number => {
    // Names end in random letters. Unlike a dice, they give the same answer after a restart.
    if (!order || order === 'Random') return compareText(left.metadata.name, right.metadata.name);
    return order === 'Oldest' ? oldestFirst(left, right) : oldestFirst(right, left);
  };
  return machines.toSorted((left, right) => rankOf(left) - rankOf(right) || byOrder(left, right));
}

export function isAvailable(machine: Machine): boolean {
  return !isBeingDeleted(machine) && isTrue(machine, 'Available');
}

/** A count, or a percentage of the total. */
export function amountOf(value: number | string, total: number, round: (exact: number) => number): number {
  return typeof value === 'number' ? value : round((Number.parseInt(value, 10) * total) / 100);
}

function rankOf(machine: Machine): number {
  if (isBeingDeleted(machine)) return 0;
  if (hasAnnotation(machine, ANNOTATIONS.deleteMachine)) return 1;
  return isAvailable(machine) ? 3 : 2;
}
