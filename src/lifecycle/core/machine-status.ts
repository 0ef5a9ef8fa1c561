import type { Machine } from '../../api/lifecycle/machine.ts';
import type { Clock } from '../../kube/clock.ts';
import type { Node } from '../../kube/kinds.ts';
import { timestamp } from '../../kube/object.ts';
import { findCondition, type NewCondition } from '../../runtime/conditions.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import type { StatusDraft } from '../../runtime/status.ts';
import { condition, gatesOf, summary, unless } from '../conditions.ts';

type Phase = NonNullable<Machine['status']>['phase'];

const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

export function setPhase(status: StatusDraft<Machine>, phase: Phase, clock: Clock): void {
  if (status.value.phase !== phase) status.assign({ phase, lastUpdated: timestamp(clock.now()) });
}

export function nodeConditions({ metadata, status }: Node): NewCondition[] {
  const ready = findCondition(status, 'Ready');
  const pressure = PRESSURES.find((type) => findCondition(status, type)?.status === 'True');
  if (ready?.status === 'True') {
    return [
      unless('NodeReady', undefined),
      unless('NodeHealthy', pressure && `Node ${metadata.name} has ${pressure}`, 'NodeNotHealthy'),
    ];
  }
  const message = `Node ${metadata.name} is not ready: ${ready?.message ?? 'it has not reported yet'}`;
  const holds = ready?.status === 'False' ? false : undefined;
  return [
    condition('NodeReady', holds, 'NodeNotReady', message),
    condition('NodeHealthy', holds, 'NodeNotHealthy', message),
  ];
}

/** `Ready` from the other conditions, and `Available` once that has held for long enough. */
export function reportReadiness(
  { spec }: Machine,
  { status, requeueAfter }: ReconcileContext<Machine>,
  clock: Clock,
): void {
  const checked = status.condition('HealthCheckSucceeded') ? ['HealthCheckSucceeded'] : [];
  const gates = [
    ...gatesOf('BootstrapConfigReady', 'InfrastructureReady', 'NodeHealthy', ...checked),
    ...(spec.readinessGates ?? []),
  ];
  status.set(summary('Ready', status.value.conditions ?? [], gates));
  const ready = status.condition('Ready');
  if (ready?.status !== 'True') return void status.set(unless('Available', ready?.message ?? '', 'NotReady'));
  const wait = spec.minReadySeconds
    ? Date.parse(ready.lastTransitionTime) + spec.minReadySeconds * 1000 - clock.now()
    : 0;
  status.set(
    unless(
      'Available',
      wait > 0 ? `It must be ready for ${spec.minReadySeconds} s` : undefined,
      'WaitingForMinReadySeconds',
    ),
  );
  if (wait > 0) requeueAfter(wait);
}
