import { Provider, PROVIDER_ANNOTATIONS, PROVIDER_LABELS } from '../../api/provider/provider.ts';
import type { Client } from '../../kube/client.ts';
import { unlessNotFound } from '../../kube/errors.ts';
import { compareText } from '../../kube/json.ts';
import { describeObject, typeMeta } from '../../kube/object.ts';
import { labelsOf } from './components.ts';
import { identify, inInstallOrder, nameProblem, PROVIDER_TYPES, type ProviderId } from './identity.ts';
import type { Host } from './request.ts';
import { isVersion } from './versions.ts';
import { writeObject } from './write-object.ts';

/** What an inventory entry says. */
export interface Installed extends ProviderId {
  version: string;
  namespace: string;
  builtIn: boolean;
  /** Unknown for a built-in, which honours them all, and for an entry that clusterctl wrote. */
  contract?: string | undefined;
}

/** The inventory, which is empty on a cluster that lacks its CRD. */
export async function listProviders(client: Client): Promise<Provider[]> {
  if (!(await client.discovery.find(Provider))) return [];
  const { items = [] } = (await unlessNotFound(client.list(Provider))) ?? {};
  return items.toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
}

export async function removeBuiltIns(client: Client): Promise<void> {
  for (const entry of (await listProviders(client)).filter(isBuiltIn)) {
    await client.delete(Provider, entry.metadata);
  }
}

/** Brings the built-ins' entries to the host's version, and writes none that has it. */
export async function refreshBuiltIns(client: Client, { version }: Host): Promise<void> {
  for (const entry of (await listProviders(client)).filter(isBuiltIn)) {
    if (entry.version !== version) await writeObject(client, entryFor({ ...readEntry(entry), version }), {});
  }
}

/** The inventory in the order of installation. */
export async function readInventory(client: Client): Promise<Installed[]> {
  return inInstallOrder((await listProviders(client)).map(readEntry));
}

export function entryFor({ name, type, label, version, namespace, builtIn, contract }: Installed): Provider {
  const labels = {
    ...labelsOf(label),
    [PROVIDER_LABELS.core]: 'inventory',
    ...(builtIn && { [PROVIDER_LABELS.builtIn]: 'true' }),
  };
  const annotations = contract && { [PROVIDER_ANNOTATIONS.contract]: `${version}/${contract}` };
  const metadata = { name: label, namespace, labels, ...(annotations && { annotations }) };
  return { ...typeMeta(Provider), metadata, providerName: name, type, version };
}

function isBuiltIn({ metadata }: Provider): boolean {
  return metadata.labels?.[PROVIDER_LABELS.builtIn] === 'true';
}

function readEntry(entry: Provider): Installed {
  const { providerName = '', version = '', metadata } = entry;
  const refuse = (why: string): Error =>
    new Error(`Cannot use the inventory entry ${describeObject(entry)}: ${why}; correct or delete it`);
  const type = PROVIDER_TYPES.find((candidate) => candidate.type === entry.type)?.type;
  if (!type) throw refuse('its type is unknown');
  const id = identify(type, providerName);
  const problem = nameProblem(id) ?? (isVersion(version) ? undefined : 'its version is not like v1.2.3');
  if (problem) throw refuse(problem);
  const [notedFor, contract] = metadata.annotations?.[PROVIDER_ANNOTATIONS.contract]?.split('/') ?? [];
  return {
    ...id,
    version,
    namespace: metadata.namespace ?? '',
    builtIn: isBuiltIn(entry),
    contract: notedFor === version ? contract : undefined,
  };
}
