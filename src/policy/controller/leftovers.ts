import { FINALIZER, OLD_FINALIZER } from '../../api/admission/keys.ts';
import { readLive } from '../../delivery/live.ts';
import { isBeingDeleted, keyOf, type KubeObject } from '../../kube/object.ts';
import { hasFinalizer, removeFinalizer } from '../../runtime/finalizers.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { PolicyContext } from './context.ts';
import { holderOf } from './webhook.ts';

/** Deletes a webhook whose policy has gone unseen, as one does whose finalizer was removed by hand. */
export function sweepWebhooks(scope: Scope, context: PolicyContext): void {
  const { client, policies } = context;
  const loop = startLoop(scope, {
    name: 'policy-webhook-sweeper',
    waitFor: context.caches,
    async reconcile(name) {
      for (const webhook of context.webhooks.flatMap((cache) => cache.get(name) ?? [])) {
        const { kind, metadata } = holderOf(webhook);
        const cache = policies.find((one) => one.kind.kind === kind);
        const policy = cache?.get(metadata);
        if (!cache || (policy && (!isBeingDeleted(policy) || hasFinalizer(policy, FINALIZER)))) continue;
        if (!policy && typeof (await readLive(client, { ...cache.kind, ...metadata })) === 'object') continue;
        await client.delete(webhook, webhook.metadata, { preconditions: { uid: webhook.metadata.uid } });
      }
    },
  });
  for (const cache of context.webhooks) {
    cache.subscribe(scope, ({ object }) => loop.enqueue(object.metadata.name, 'backlog'));
  }
  for (const cache of policies) {
    cache.subscribe(scope, ({ object }) =>
      context.webhooksOf(object).forEach(({ metadata }) => loop.enqueue(metadata.name, 'backlog')),
    );
  }
}

const isDue = (object: KubeObject): boolean =>
  hasFinalizer(object, OLD_FINALIZER) && (hasFinalizer(object, FINALIZER) || isBeingDeleted(object));

/** Takes off the finalizer of Kubewarden before 1.14, once ours is there or can no longer be added. */
export function dropOldFinalizers(scope: Scope, { client, servers, policies }: PolicyContext): void {
  const caches = [servers, ...policies];
  const loop = startLoop(scope, {
    name: 'policy-old-finalizers',
    async reconcile(key) {
      for (const object of caches.flatMap<KubeObject>((cache) => cache.get(key) ?? []).filter(isDue)) {
        await removeFinalizer(client, object, OLD_FINALIZER);
      }
    },
  });
  for (const cache of caches) {
    cache.subscribe(scope, ({ object }) => isDue(object) && loop.enqueue(keyOf(object.metadata)));
  }
}
