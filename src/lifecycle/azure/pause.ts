import { AZURE_ANNOTATIONS } from '../../api/azure/keys.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { hasAnnotation, isPaused } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import type { Client } from '../../kube/client.ts';
import { unlessNotFound } from '../../kube/errors.ts';
import { without } from '../../kube/json.ts';
import { isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { clusterNameOf } from '../controller.ts';
import { save } from '../ownership.ts';
import type { Azure } from './context.ts';
import type { Owner } from './inline.ts';

const { policy: POLICY, policyBeforePause: BEFORE } = AZURE_ANNOTATIONS;

/** Tells ASO to leave Azure alone, even if an object is deleted, and only then lets a move begin. */
export async function pauseResources(
  { lifecycle: { client }, operator }: Azure,
  owner: Owner,
): Promise<void> {
  for (const resource of await operator.listOwnedBy(owner)) {
    const { [POLICY]: policy, [BEFORE]: before } = resource.metadata.annotations ?? {};
    // To stop a deletion half-way would leave its remains in Azure, with no object to show for them.
    if (policy === 'skip' || isBeingDeleted(resource)) continue;
    await annotate(client, resource, { [POLICY]: 'skip', [BEFORE]: policy ?? before ?? '' });
  }
  await unlessNotFound(annotate(client, owner, { [ANNOTATIONS.blockMove]: undefined }));
}

/** Undoes a pause. A policy that someone has set since stays, and so does `inlinePolicy`. */
export function resumeResource<T extends KubeObject>(
  client: Client,
  resource: T,
  inlinePolicy?: string,
): Promise<T> {
  const { [POLICY]: policy, [BEFORE]: before } = resource.metadata.annotations ?? {};
  const restored =
    before === undefined || policy !== 'skip' ? policy : (inlinePolicy ?? (before || undefined));
  return annotate(client, resource, { [POLICY]: restored, [BEFORE]: undefined });
}

/**
 * Gives the owner once a move has to wait for it, or undefined if it turns out to be paused. A move pauses and
 * then looks for the annotation, and this annotates and then looks for the pause, so one of them sees the other.
 */
export async function blockMove<T extends Owner>(client: Client, owner: T): Promise<T | undefined> {
  if (hasAnnotation(owner, ANNOTATIONS.blockMove)) return owner;
  const blocking = await annotate(client, owner, { [ANNOTATIONS.blockMove]: 'true' });
  return isPaused(blocking, await liveCluster(client, blocking)) ? undefined : blocking;
}

/** A pause and what follows it come by two watches, in any order. Nothing is deleted on the word of a cache. */
export async function liveCluster(client: Client, owner: KubeObject): Promise<Cluster | undefined> {
  const name = clusterNameOf(owner);
  return name ? client.find(Cluster, { namespace: owner.metadata.namespace, name }) : undefined;
}

/** Sets annotations, and removes those that are undefined. It writes only if one differs. */
export async function annotate<T extends KubeObject>(
  client: Client,
  object: T,
  changes: Record<string, string | undefined>,
): Promise<T> {
  const current = object.metadata.annotations ?? {};
  const entries = Object.entries(changes);
  if (entries.every(([key, value]) => current[key] === value)) return object;
  const annotations = {
    ...without(current, Object.keys(changes)),
    ...Object.fromEntries(entries.filter(([, value]) => value !== undefined)),
  };
  return save(client, object, { ...object, metadata: { ...object.metadata, annotations } });
}
