import type { z } from 'zod';
import { timestamp } from '../kube/object.ts';
import type { conditionsSchema } from './conditions-schema.ts';

const MESSAGE_LIMIT = 32_768;

/** One fact about an object, as Kubernetes writes it. */
export type Condition = NonNullable<z.infer<typeof conditionsSchema>>[number];

/** A condition as a reconciler states it. The runtime adds the time and the generation. */
export type NewCondition = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

/** The condition of this type in a status, if it has one. */
export function findCondition<C extends { type: string }>(
  status: { conditions?: C[] | undefined } | undefined,
  type: string,
): C | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** The list with this condition set. Its time changes only when its status does. */
export function withCondition(
  conditions: Condition[],
  next: NewCondition,
  { now, generation }: { now: number; generation: number | undefined },
): Condition[] {
  const before = findCondition({ conditions }, next.type);
  const condition = {
    ...next,
    message: next.message.slice(0, MESSAGE_LIMIT),
    lastTransitionTime: before?.status === next.status ? before.lastTransitionTime : timestamp(now),
    observedGeneration: generation,
  };
  return before
    ? conditions.map((other) => (other === before ? condition : other))
    : [...conditions, condition];
}
