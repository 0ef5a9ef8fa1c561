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
import { DEEPEST_SETTINGS, hasLostItsSettings } from './nesting.ts';

// A ConfigMap holds 1 MiB, and the sources go into it too.
const ROOM_BYTES = 900 * 1024;
const NAMESPACE_ROOM_BYTES = 128 * 1024;

const SERVER_IS_FULL = `The policies of one server may have ${ROOM_BYTES / 1024} KiB in all, and this does not fit`;
const NAMESPACE_IS_FULL = `The policies of one namespace may have ${NAMESPACE_ROOM_BYTES / 1024} KiB on a server, and this does not fit`;
const TOO_DEEP = `Its settings are nested more than ${DEEPEST_SETTINGS} levels deep`;

/** By policy id. */
export type Revisions = ReadonlyMap<string, string>;

const parsed = new WeakMap<ConfigMap, Revisions>();
const sizes = new WeakMap<AnyPolicy, number>();

export function entryOn(server: PolicyServer, policy: AnyPolicy): object {
  return entryOf(policy, server.spec.namespacedPoliciesCapabilities);
}

export interface Allotment {
  admitted: AnyPolicy[];
  /** With the reason for each. */
  leftOut: Map<AnyPolicy, string>;
}

/**
 * The policies that a server is to have. One that is being deleted stays until its webhook has gone. The cluster's
 * own get room first, and then the oldest, so that neither a tenant nor a new policy pushes one out.
 */
export function allot(server: PolicyServer, policies: AnyPolicy[]): Allotment {
  // With room for its id, and for the capabilities that the server may give it.
  const extra = 600 + stringifyJson(server.spec.namespacedPoliciesCapabilities ?? []).length;
  const usedBy = new Map<string, number>();
  let used = 0;

  function takeRoom(policy: AnyPolicy): string | undefined {
    if (hasLostItsSettings(policy)) return TOO_DEEP;
    const { metadata, spec } = policy;
    const own = sizes.get(policy) ?? Buffer.byteLength(stringifyJson(entryOf(policy)));
    sizes.set(policy, own);
    const size = own + extra * ('policies' in spec ? Object.keys(spec.policies).length : 1);
    const share = size + (usedBy.get(metadata.namespace ?? '') ?? 0);
    if (metadata.namespace && share > NAMESPACE_ROOM_BYTES) return NAMESPACE_IS_FULL;
    if (used + size > ROOM_BYTES) return SERVER_IS_FULL;
    used += size;
    usedBy.set(metadata.namespace ?? '', share);
    return undefined;
  }

  const allotment: Allotment = { admitted: [], leftOut: new Map() };
  const staying = policies.filter((policy) => !isBeingDeleted(policy) || hasFinalizer(policy, FINALIZER));
  for (const policy of staying.toSorted((left, right) => compareText(rank(left), rank(right)))) {
    const refusal = takeRoom(policy);
    if (refusal) allotment.leftOut.set(policy, refusal);
    else allotment.admitted.push(policy);
  }
  return allotment;
}

function rank({ metadata: { namespace, creationTimestamp, uid } }: AnyPolicy): string {
  return `${namespace ? 1 : 0} ${creationTimestamp} ${uid}`;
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
