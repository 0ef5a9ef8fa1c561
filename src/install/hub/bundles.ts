import { PROVIDER_LABELS } from '../../api/provider/provider.ts';
import { valueAt } from '../../kube/json.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Installation } from './installation.ts';
import { authorityIn } from './keys.ts';
import { HUB, SECRETS } from './names.ts';
import { WebhookConfiguration } from './webhooks.ts';

/** Tells the management API which CA the hub's webhooks have, wherever it is told to call them. */
export function injectBundles(scope: Scope, installation: Installation): void {
  const { management, namespace } = installation;
  const { client } = management;
  const configurations = management.informer(WebhookConfiguration, { fields: `metadata.name=${HUB}` });
  const definitions = management.informer(CustomResourceDefinition, {
    labels: { matchLabels: { [PROVIDER_LABELS.builtIn]: 'true' } },
    transform: (crd) => ({
      ...crd,
      metadata: { ...crd.metadata, managedFields: undefined },
      spec: { ...crd.spec, versions: [] },
    }),
  });

  const again = installation.follow(scope, 'bundles', async () => {
    const keys = installation.secret(SECRETS.keys);
    if (!keys) return;
    const caBundle = Buffer.from(authorityIn(keys, 'webhooks').certificate).toString('base64');
    const lacksIt = (webhook: unknown): boolean =>
      valueAt(webhook, 'clientConfig', 'service', 'namespace') === namespace &&
      valueAt(webhook, 'clientConfig', 'caBundle') !== caBundle;

    for (const { metadata, webhooks = [] } of configurations
      .list()
      .filter((each) => each.webhooks?.some(lacksIt))) {
      const change = {
        metadata: { resourceVersion: metadata.resourceVersion },
        webhooks: webhooks.map(({ name }) => ({ name, clientConfig: { caBundle } })),
      };
      await client.patch(WebhookConfiguration, metadata, change, { type: 'strategic' });
    }
    for (const { metadata } of definitions.list().filter(({ spec }) => lacksIt(spec.conversion?.webhook))) {
      await client.patch(CustomResourceDefinition, metadata, {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { conversion: { webhook: { clientConfig: { caBundle } } } },
      });
    }
  });
  for (const cache of [configurations, definitions]) cache.subscribe(scope, again);
}
