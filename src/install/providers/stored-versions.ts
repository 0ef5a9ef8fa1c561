import type { Client } from '../../kube/client.ts';
import { unlessNotFound } from '../../kube/errors.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { CallOptions } from '../../kube/requester.ts';
import { isDefinition } from './components.ts';
import type { Progress } from './request.ts';

/**
 * The installed CRDs that may hold objects at a version which these objects' CRDs drop. Throws if that is
 * the version they store now, since nothing could read those objects afterwards.
 */
export async function definitionsToMigrate(
  client: Client,
  objects: KubeObject[],
  call: CallOptions,
): Promise<CustomResourceDefinition[]> {
  const found: CustomResourceDefinition[] = [];
  for (const { metadata, spec } of objects.filter(isDefinition)) {
    const live = await client.find(CustomResourceDefinition, metadata, call);
    if (!live) continue;
    const isKept = (version: string): boolean => spec.versions.some(({ name }) => name === version);
    if (!isKept(storageOf(live))) {
      throw new Error(
        `The new CRD ${metadata.name} lacks ${storageOf(live)}, at which its objects are stored; ` +
          'go to a release that has both versions first',
      );
    }
    if (!live.status?.storedVersions?.every(isKept)) found.push(live);
  }
  return found;
}

/** Stores every object at the current version, so that the CRD may forget the others. Conversion must still work. */
export async function migrateStoredVersions(
  client: Client,
  objects: KubeObject[],
  { progress, signal }: Progress,
): Promise<void> {
  for (const definition of await definitionsToMigrate(client, objects, { signal })) {
    const { metadata, spec } = definition;
    const storage = storageOf(definition);
    progress(`Storing all ${metadata.name} at ${storage}`);
    const served = spec.versions.filter((version) => version.served).map(({ name }) => name);
    const kind = {
      apiVersion: `${spec.group}/${served.includes(storage) ? storage : served[0]}`,
      kind: spec.names.kind,
    };
    for (const item of (await client.list(kind, { metadataOnly: true, signal })).items) {
      // An empty patch changes nothing but the encoding.
      await unlessNotFound(client.patch(kind, item.metadata, {}, { signal }));
    }
    const patch = { status: { storedVersions: [storage] } };
    await client.patch(CustomResourceDefinition, metadata, patch, { subresource: 'status', signal });
  }
}

function storageOf({ spec }: CustomResourceDefinition): string {
  return spec.versions.find(({ storage }) => storage)?.name ?? '';
}
