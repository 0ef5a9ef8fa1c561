import { ANNOTATIONS } from '../../api/keys.ts';
import { ANNOTATIONS as LIFECYCLE_ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { Provider, PROVIDER_ANNOTATIONS, PROVIDER_LABELS } from '../../api/provider/provider.ts';
import type { Client } from '../../kube/client.ts';
import { unlessNotFound } from '../../kube/errors.ts';
import { compareText, hashJson, sameJson } from '../../kube/json.ts';
import { describeObject, typeMeta } from '../../kube/object.ts';
import { applyObjects } from './apply-components.ts';
import { builtInObjects, ENROLMENT, revoke } from './built-in-objects.ts';
import { labelsOf } from './components.ts';
import { identify, inInstallOrder, nameProblem, PROVIDER_TYPES, type ProviderId } from './identity.ts';
import type { Host } from './request.ts';
import { isVersion } from './versions.ts';

/** What an inventory entry says. */
export interface Installed extends ProviderId {
  version: string;
  namespace: string;
  builtIn: boolean;
  /** Unknown for a built-in, which honours them all, and for an entry that clusterctl wrote. */
  contract?: string | undefined;
  /** Of a built-in: a hash of the objects that were applied for it. */
  revision?: string | undefined;
  /** Of a built-in: the template that stands for its default one on this hub. */
  defaultFlavor?: string | undefined;
}

/** The inventory, which is empty on a cluster that lacks its CRD. */
export async function listProviders(client: Client): Promise<Provider[]> {
  if (!(await client.discovery.find(Provider))) return [];
  const { items = [] } = (await unlessNotFound(client.list(Provider))) ?? {};
  return items.toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
}

/** The entry goes last, so that a run that is cut short can be repeated. */
export async function removeBuiltIn(client: Client, { label, namespace }: Installed): Promise<void> {
  await revoke(client, label);
  await client.delete(Provider, { namespace, name: label });
}

export async function removeBuiltIns(client: Client): Promise<void> {
  await revoke(client, ENROLMENT);
  for (const entry of (await listProviders(client)).filter(isBuiltIn)) {
    await removeBuiltIn(client, readEntry(entry));
  }
}

/** Brings the built-ins' objects and entries to the host's release, and writes none that is there. */
export async function refreshBuiltIns(client: Client, host: Host): Promise<void> {
  for (const entry of (await listProviders(client)).filter(isBuiltIn).map(readEntry)) {
    const objects = builtInObjects(entry.label, host);
    const wanted = { ...entry, version: host.version, revision: hashJson(objects) };
    if (!sameJson(entry, wanted)) await applyObjects(client, [...objects, entryFor(wanted)], {});
  }
}

/** The inventory in the order of installation. */
export async function readInventory(client: Client): Promise<Installed[]> {
  return inInstallOrder((await listProviders(client)).map(readEntry));
}

export function entryFor({
  name,
  type,
  label,
  version,
  namespace,
  builtIn,
  contract,
  revision,
}: Installed): Provider {
  const labels = {
    ...labelsOf(label),
    [PROVIDER_LABELS.core]: 'inventory',
    ...(builtIn && { [PROVIDER_LABELS.builtIn]: 'true' }),
  };
  const annotations = {
    ...(contract && { [PROVIDER_ANNOTATIONS.contract]: `${version}/${contract}` }),
    ...(revision && { [ANNOTATIONS.revision]: revision }),
  };
  const metadata = { name: label, namespace, labels, annotations };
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
    revision: metadata.annotations?.[ANNOTATIONS.revision],
    defaultFlavor: metadata.annotations?.[LIFECYCLE_ANNOTATIONS.defaultFlavor],
  };
}
