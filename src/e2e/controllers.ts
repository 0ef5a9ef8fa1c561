import { PROVIDER_LABELS } from '../api/provider/provider.ts';
import { untilAvailable, type WaitOptions } from '../install/availability.ts';
import type { Client } from '../kube/client.ts';
import { Deployment } from '../kube/kinds.ts';
import { isBeingDeleted } from '../kube/object.ts';
import type { LabelSelector } from '../kube/selectors.ts';

/** A provider's controllers are the Deployments with its label. The hub's is one. */
export const CONTROLLERS: LabelSelector = {
  matchExpressions: [{ key: PROVIDER_LABELS.provider, operator: 'Exists' }],
};

export async function listControllers(
  client: Client,
  ignoredNamespaces: string[] = [],
): Promise<Deployment[]> {
  const { items } = await client.list(Deployment, { labels: CONTROLLERS });
  return items.filter(
    (item) => !isBeingDeleted(item) && !ignoredNamespaces.includes(item.metadata.namespace ?? ''),
  );
}

export async function untilControllersRun(
  client: Client,
  options: WaitOptions & { ignoredNamespaces?: string[] },
): Promise<Deployment[]> {
  const controllers = await listControllers(client, options.ignoredNamespaces);
  if (controllers.length === 0) {
    throw new Error(
      `${client.name} has no provider controllers: no Deployment has the label ${PROVIDER_LABELS.provider}`,
    );
  }
  for (const controller of controllers) await untilAvailable(client, controller, options);
  return listControllers(client, options.ignoredNamespaces);
}
