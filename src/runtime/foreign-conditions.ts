import type { Client } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { sameJson, valueAt } from '../kube/json.ts';
import type { KubeObject } from '../kube/object.ts';
import { withCondition, type Condition, type NewCondition } from './conditions.ts';

/** Sets conditions on an object whose status is another controller's. It writes only if one differs. */
export async function setConditions(
  { client, clock }: { client: Client; clock: Clock },
  object: KubeObject,
  wanted: NewCondition[],
  removed: string[] = [],
): Promise<void> {
  const { generation, resourceVersion } = object.metadata;
  const before = (valueAt(object, 'status', 'conditions') ?? []) as Condition[];
  const conditions = wanted
    .reduce((all, next) => withCondition(all, next, { now: clock.now(), generation }), before)
    .filter(({ type }) => !removed.includes(type));
  if (sameJson(conditions, before)) return;
  const patch = { metadata: { resourceVersion }, status: { conditions } };
  await client.patch(object, object.metadata, patch, { subresource: 'status' });
}
