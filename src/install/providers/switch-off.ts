import { PROVIDER_LABELS } from '../../api/provider/provider.ts';
import type { Client } from '../../kube/client.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { CallOptions } from '../../kube/requester.ts';
import { displacedBuiltIns, type Rival } from './built-ins.ts';
import { isDefinition, type Components } from './components.ts';
import { readInventory, removeBuiltIn, type Installed } from './inventory.ts';
import type { Progress } from './request.ts';

export function rivalOf({ label, objects }: Components): Rival {
  return { label, definitions: objects.filter(isDefinition).map(({ metadata }) => metadata.name) };
}

/** The installed providers that are not built in, each with the CRDs that carry its label. */
export async function installedRivals(
  client: Client,
  inventory: Installed[],
  call: CallOptions,
): Promise<Rival[]> {
  const released = inventory.filter(({ builtIn }) => !builtIn);
  if (released.length === 0) return [];
  const { items } = await client.list(CustomResourceDefinition, { ...call, metadataOnly: true });
  return released.map(({ label }) => ({
    label,
    definitions: items
      .filter(({ metadata }) => metadata.labels?.[PROVIDER_LABELS.provider] === label)
      .map(({ metadata }) => metadata.name),
  }));
}

/** Goes by what the cluster holds, so it also finishes what an interrupted run left. */
export async function switchOffDisplaced(client: Client, { progress, signal }: Progress): Promise<void> {
  const inventory = await readInventory(client);
  const displaced = displacedBuiltIns(await installedRivals(client, inventory, { signal }));
  for (const entry of inventory) {
    const { label, builtIn } = entry;
    if (!builtIn || !displaced.has(label)) continue;
    progress(`Switching off the built-in ${label}: the installed ${displaced.get(label)} serves its kinds`);
    await removeBuiltIn(client, entry);
  }
}

/** Refuses a release that would switch off the built-in core provider without being one. */
export function checkCoreStays(displaced: Map<string, string>, core: string): void {
  const rival = displaced.get(core);
  if (!rival || rival === core) return;
  throw new Error(`${rival} brings CRDs of the core provider, which would leave the cluster without one`);
}
