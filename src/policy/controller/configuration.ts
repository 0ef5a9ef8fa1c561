import { FINALIZER } from '../../api/admission/keys.ts';
import type { AnyPolicy } from '../../api/admission/policies.ts';
import type { PolicyServer } from '../../api/admission/policy-server.ts';
import { compareText, isRecord, parseJson, stringifyJson } from '../../kube/json.ts';
import type { ConfigMap } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { hasFinalizer } from '../../runtime/finalizers.ts';
import { entryOf } from '../entry.ts';
import { revisionOf } from '../report.ts';
import { POLICIES_KEY } from './names.ts';

// A ConfigMap holds 1 MiB, and the sources go into it too.
export const ROOM_BYTES = 900 * 1024;

/** By policy id. */
export type Revisions = ReadonlyMap<string, string>;

const parsed = new WeakMap<ConfigMap, Revisions>();
const sizes = new WeakMap<AnyPolicy, number>();

export function entryOn(server: PolicyServer, policy: AnyPolicy): object {
  return entryOf(policy, server.spec.namespacedPoliciesCapabilities);
}

/**
 * The policies that a server is to have. One that is being deleted stays until its webhook has gone. If they do not
 * all fit, the largest are left out, so that one policy cannot keep the others from changing.
 */
export function admitted(server: PolicyServer, policies: AnyPolicy[]): AnyPolicy[] {
  // With room for its id, and for the capabilities that the server may give it.
  const extra = 600 + stringifyJson(server.spec.namespacedPoliciesCapabilities ?? []).length;
  function sizeOf(policy: AnyPolicy): number {
    const size = sizes.get(policy) ?? Buffer.byteLength(stringifyJson(entryOf(policy)));
    sizes.set(policy, size);
    return size + extra * ('policies' in policy.spec ? Object.keys(policy.spec.policies).length : 1);
  }
  let used = 0;
  return policies
    .filter((policy) => !isBeingDeleted(policy) || hasFinalizer(policy, FINALIZER))
    .toSorted(
      (left, right) =>
        sizeOf(left) - sizeOf(right) || compareText(left.metadata.uid ?? '', right.metadata.uid ?? ''),
    )
    .filter((policy) => (used += sizeOf(policy)) <= ROOM_BYTES);
}

/** What a server's ConfigMap has. It is empty if someone has damaged that, which is about to be mended. */
export function revisionsIn(configMap: ConfigMap | undefined): Revisions {
  if (!configMap) return new Map();
  const revisions =
    parsed.get(configMap) ??
    new Map(Object.entries(entriesIn(configMap)).map(([id, entry]) => [id, revisionOf(entry)]));
  parsed.set(configMap, revisions);
  return revisions;
}

function entriesIn({ data }: ConfigMap): object {
  try {
    const entries = parseJson(data?.[POLICIES_KEY] ?? '{}');
    return isRecord(entries) ? entries : {};
  } catch {
    return {};
  }
}
