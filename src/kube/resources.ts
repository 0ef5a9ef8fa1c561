import type { Container, PodSpec } from 'kubernetes-types/core/v1.js';
import { valueAt } from './json.ts';
import { formatQuantity, parseQuantity } from './quantity.ts';

/** Amounts by resource name, in thousandths. */
export type Amounts = Map<string, bigint>;

export function amountsOf(quantities: Record<string, string> = {}): Amounts {
  return new Map(Object.entries(quantities).map(([name, quantity]) => [name, parseQuantity(quantity)]));
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  const isBytes = /^(memory|ephemeral-storage|hugepages-.*)$/;
  return Object.fromEntries(
    [...amounts].map(([name, amount]) => [name, formatQuantity(amount, { binary: isBytes.test(name) })]),
  );
}

export function sum(left: Amounts, right: Amounts): Amounts {
  return combine(left, right, (a, b) => a + b);
}

/** What the scheduler reserves for a pod: the most that it needs at any one time, its overhead, and one pod slot. */
export function requestsOf(pod: PodSpec | undefined): Amounts {
  let sidecars: Amounts = new Map();
  let peak: Amounts = new Map();
  for (const container of pod?.initContainers ?? []) {
    const running = sum(sidecars, requestsOfContainer(container));
    if (container.restartPolicy === 'Always') sidecars = running;
    peak = greatest(peak, running);
  }
  const containers = greatest(peak, (pod?.containers ?? []).map(requestsOfContainer).reduce(sum, sidecars));
  const wholePod = amountsOf(valueAt(pod, 'resources', 'requests') as Record<string, string> | undefined);
  return sum(new Map([...containers, ...wholePod]), amountsOf({ ...pod?.overhead, pods: '1' }));
}

/** A limit stands in for a missing request. The server fills that in on a pod, but not in a pod template. */
function requestsOfContainer({ resources }: Container): Amounts {
  return amountsOf({ ...resources?.limits, ...resources?.requests });
}

function greatest(left: Amounts, right: Amounts): Amounts {
  return combine(left, right, (a, b) => (a > b ? a : b));
}

function combine(left: Amounts, right: Amounts, merge: (a: bigint, b: bigint) => bigint): Amounts {
  const result = new Map(left);
  for (const [name, amount] of right) result.set(name, merge(left.get(name) ?? 0n, amount));
  return result;
}

/** Quantities as a pod's spec types them. A CRD's may also be numbers. */
export function asText(
  amounts: Record<string, number | string> | undefined,
): Record<string, string> | undefined {
  return (
    amounts && Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]))
  );
}
