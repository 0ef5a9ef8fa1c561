import { isRecord, sameJson, valueAt, without } from '../kube/json.ts';
import { groupKind, type UntypedObject } from '../kube/object.ts';
import { ownsReplicas } from './drift.ts';
import { revisionOf } from './identity.ts';
import { retainsReplicas } from './manifest.ts';

/**
 * The update for a copy, with what a controller on the member has a say in. Server-side apply leaves most such
 * things alone by itself. These are the ones that the manifest sets too, or that can only be owned whole.
 */
export function withRetainedFields(desired: UntypedObject, live: UntypedObject): UntypedObject {
  if (retainsReplicas(desired)) return withRetainedReplicas(desired, live);
  if (groupKind(desired) === 'PersistentVolume') return withBoundClaim(desired, live);
  if (groupKind(desired) === 'ServiceAccount') return withAddedPullSecrets(desired, live);
  return desired;
}

/** The count is ours until someone else sets it. Leaving it out any sooner would reset it to the default. */
function withRetainedReplicas(desired: UntypedObject, live: UntypedObject): UntypedObject {
  if (!isRecord(desired.spec)) return desired;
  if (!ownsReplicas(live)) return { ...desired, spec: without(desired.spec, ['replicas']) };
  // The autoscaler may have acted since we looked.
  return { ...desired, metadata: { ...desired.metadata, resourceVersion: live.metadata.resourceVersion } };
}

/** Binding adds the claim's UID to a reference that the manifest makes by name. */
function withBoundClaim(desired: UntypedObject, live: UntypedObject): UntypedObject {
  const [wanted, bound] = [desired, live].map((volume) => valueAt(volume, 'spec', 'claimRef'));
  const isSameClaim = ['namespace', 'name'].every((key) => valueAt(wanted, key) === valueAt(bound, key));
  return wanted && isSameClaim
    ? { ...desired, spec: { ...(desired.spec as object), claimRef: bound } }
    : desired;
}

/** A new revision sends the manifest's own list, so that an entry can be removed. */
function withAddedPullSecrets(desired: UntypedObject, live: UntypedObject): UntypedObject {
  const [wanted, found] = [desired.imagePullSecrets, live.imagePullSecrets];
  if (!Array.isArray(wanted) || !Array.isArray(found) || revisionOf(desired) !== revisionOf(live)) {
    return desired;
  }
  const hasAll = wanted.every((secret) => found.some((other) => sameJson(secret, other)));
  return hasAll ? { ...desired, imagePullSecrets: found } : desired;
}
