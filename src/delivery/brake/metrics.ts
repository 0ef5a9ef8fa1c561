import { Gauge } from 'prom-client';
import type { Scope } from '../../runtime/scope.ts';
import type { Holds } from './holds.ts';

/** Only the leader has these, so that a sum over replicas counts each hold once. */
export function measureHolds(scope: Scope, holds: Holds): void {
  const { registry } = scope.services.metrics;
  const gauges: [name: string, help: string, read: () => number][] = [
    ['fleetkeel_removal_holds', 'Removal holds that wait for a decision.', () => holds.waiting().length],
    [
      'fleetkeel_held_copies',
      'Copies whose removal waits for a decision.',
      () => holds.waiting().reduce((sum, { spec }) => sum + spec.copies, 0),
    ],
  ];
  for (const [name, help, read] of gauges) {
    const gauge: Gauge = new Gauge({ name, help, registers: [registry], collect: () => gauge.set(read()) });
    scope.defer(() => registry.removeSingleMetric(name));
  }
}
