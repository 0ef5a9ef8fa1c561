import { Counter, Gauge } from 'prom-client';
import type { Scope } from '../../runtime/scope.ts';

/** Publishes a value for as long as the scope runs. It is read when scraped. */
export function gauge(scope: Scope, name: string, help: string, read: () => number): void {
  const { registry } = scope.services.metrics;
  const metric: Gauge = new Gauge({ name, help, registers: [], collect: () => metric.set(read()) });
  registry.registerMetric(metric);
  scope.defer(() => registry.removeSingleMetric(name));
}

export function counter(scope: Scope, name: string, help: string, labelNames: string[] = []): Counter {
  const { registry } = scope.services.metrics;
  scope.defer(() => registry.removeSingleMetric(name));
  return new Counter({ name, help, labelNames, registers: [registry] });
}
