import { ANNOTATIONS, LABELS, PART_OF } from '../../api/admission/keys.ts';
import { POLICY_KINDS, type AnyPolicy } from '../../api/admission/policies.ts';
import type { PolicyServer } from '../../api/admission/policy-server.ts';
import { isUnserved } from '../../kube/errors.ts';
import { ConfigMap, Deployment, Secret, Service } from '../../kube/kinds.ts';
import { describeObject, isBeingDeleted, type Kind, type KubeObject } from '../../kube/object.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import type { PolicyContext } from './context.ts';
import { PodDisruptionBudget } from './server-objects.ts';
import { WEBHOOK_KINDS } from './webhook.ts';

const SOON_MS = 200;
const RECHECK_MS = 30_000;
const MOST_NAMED = 5;

/**
 * Deletes a server's webhooks, then its policies unless they are to be kept, and its objects when the last policy
 * has gone. All of it goes by live reads: a policy that was made a moment ago is in no cache.
 */
export async function retireServer(
  server: PolicyServer,
  context: PolicyContext,
  { status, requeueAfter }: ReconcileContext<PolicyServer>,
): Promise<void> {
  const { client } = context;
  const { name, annotations } = server.metadata;
  if ([...context.registering].some((writing) => writing.server === name)) return requeueAfter(SOON_MS);

  // First, since a policy could otherwise deny its own deletion.
  const labels = { matchLabels: { [LABELS.partOf]: PART_OF, [LABELS.server]: name } };
  const webhooks = async (): Promise<KubeObject[]> =>
    (await Promise.all(WEBHOOK_KINDS.map((kind) => client.list(kind, { labels })))).flatMap(
      ({ items }) => items,
    );
  for (const webhook of await webhooks()) await client.delete(webhook, webhook.metadata);
  const lingering = await webhooks();
  const cleanedUp = lingering.length === 0;
  status.set({
    type: 'PolicyWebhooksCleanedUp',
    ...(cleanedUp
      ? { status: 'True', reason: 'ReconciliationSucceeded', message: 'It has no webhooks' }
      : {
          status: 'False',
          reason: 'ReconciliationFailed',
          message: 'A finalizer holds one of its webhooks',
        }),
  });

  const policies =
    annotations?.[ANNOTATIONS.keepPolicies] === 'true' ? [] : await policiesToDelete(server, context);
  for (const policy of policies.filter((one) => !isBeingDeleted(one))) {
    await client.delete(policy, policy.metadata, { preconditions: { uid: policy.metadata.uid } });
  }
  const awaited = [...lingering, ...policies].map(describeObject).toSorted();
  const message =
    awaited.length > 0
      ? `Its deletion waits for ${awaited.slice(0, MOST_NAMED).join(', ')}`
      : 'It is being deleted';
  status.set({ type: 'Ready', status: 'False', reason: 'Terminating', message });
  if (awaited.length > 0) return requeueAfter(RECHECK_MS);

  // The garbage collector would leave them for as long as any other finalizer holds the server.
  for (const kind of [Service, Deployment, PodDisruptionBudget, ConfigMap, Secret] as Kind<KubeObject>[]) {
    await client.delete(kind, context.at(name));
  }
}

/** Not those made since the deletion began. Whoever puts them back, such as the fleet, would otherwise hold it up for ever. */
async function policiesToDelete({ metadata }: PolicyServer, { client }: PolicyContext): Promise<AnyPolicy[]> {
  const lists = POLICY_KINDS.map((kind) =>
    client.list(kind).then(
      ({ items }) => items,
      (error: unknown) => (isUnserved(error) ? [] : Promise.reject(error)),
    ),
  );
  return (await Promise.all(lists))
    .flat()
    .filter(
      (policy) =>
        policy.spec.policyServer === metadata.name &&
        (policy.metadata.creationTimestamp ?? '') <= (metadata.deletionTimestamp ?? ''),
    );
}
