import { ANNOTATIONS } from '../../api/admission/keys.ts';
import type { Client } from '../../kube/client.ts';
import { hashJson, isRecord } from '../../kube/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { parseScaled } from '../../kube/quantity.ts';

/** Applies an object, unless the stored one was made from the same and still has all of it. Gives it as it is then. */
export async function keep<T extends KubeObject>(
  client: Client,
  desired: T,
  stored: T | undefined,
): Promise<T> {
  const annotations = { ...desired.metadata.annotations, [ANNOTATIONS.applied]: hashJson(desired) };
  const marked = { ...desired, metadata: { ...desired.metadata, annotations } };
  return stored && contains(stored, marked) ? stored : client.apply(marked, { force: true });
}

/** What others have added does not count: some platforms add to every webhook's selector, and would add it again. */
export function contains(stored: unknown, desired: unknown): boolean {
  if (Array.isArray(desired)) {
    const items: unknown[] = Array.isArray(stored) ? stored : [];
    return desired.every((item) => items.some((other) => contains(other, item)));
  }
  if (isRecord(desired)) {
    return Object.entries(desired).every(([key, value]) =>
      contains(isRecord(stored) ? stored[key] : undefined, value),
    );
  }
  // The server leaves out most empty values, and writes quantities in its own way.
  if (desired === undefined || (!desired && stored === undefined)) return true;
  return (
    stored === desired ||
    (typeof stored === 'string' && typeof desired === 'string' && isSameQuantity(stored, desired))
  );
}

function isSameQuantity(left: string, right: string): boolean {
  try {
    return parseScaled(left, 9) === parseScaled(right, 9);
  } catch {
    return false;
  }
}
