import type { Client } from '../kube/client.ts';
import type { ApiResource } from '../kube/discovery.ts';
import { messageOf, UnknownKindError } from '../kube/errors.ts';
import { valueAt } from '../kube/json.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import type { Manifest } from '../kube/manifests.ts';
import { describeObject, groupKind, keyOf, type UntypedObject } from '../kube/object.ts';
import type { Apis } from './apis.ts';
import type { FileOptions } from './options.ts';
import { say } from './output.ts';

/** A document, with its namespace settled, and the API that it goes to. */
export interface Routed extends Manifest {
  api: ApiName;
  client: Client;
}

type ApiName = 'fleet' | 'management';

/**
 * Sends each document to the API that serves its kind. A kind that both serve goes to the fleet API, unless its
 * file also holds a kind that only the management API serves. Of two documents for one object, the last counts.
 */
export async function route(
  manifests: Manifest[],
  apis: Apis,
  options: FileOptions,
): Promise<{ routed: Routed[]; unserved: Manifest[] }> {
  const clientOf = async (api: ApiName): Promise<Client | undefined> =>
    api === 'fleet' ? apis.fleet() : apis.management();
  if (options.to && !(await clientOf(options.to))) {
    throw new Error('There is no management API; name its context with --management-context');
  }
  // Misses too are asked only once: a file may hold a thousand objects of a kind that it also defines.
  const answers = new Map<string, ApiResource | undefined>();
  async function servedBy(api: ApiName, { object }: Manifest): Promise<ApiResource | undefined> {
    const key = `${api} ${object.apiVersion} ${object.kind}`;
    if (!answers.has(key)) {
      answers.set(key, await (await clientOf(api))?.discovery.find(object).catch(unlessMalformed));
    }
    return answers.get(key);
  }

  const definitions = manifests.filter(({ object }) => isDefinition(object));
  const definitionFor = (manifest: Manifest): Manifest | undefined =>
    definitions.find(({ object }) => defines(object, manifest.object));

  // The management API is asked only about what the fleet API lacks, so dispatch works while it is away.
  const managementFiles = new Set<string>();
  for (const manifest of options.to ? [] : manifests) {
    if (managementFiles.has(manifest.source) || (await servedBy('fleet', manifest))) continue;
    if (definitionFor(manifest)) continue;
    const served = await servedBy('management', manifest).catch((cause: unknown) => {
      const problem = `the fleet API does not serve ${manifest.object.kind}, and the management API cannot be asked`;
      throw new Error(`${placeOf(manifest)}: ${problem}. ${messageOf(cause)}`, { cause });
    });
    if (served) managementFiles.add(manifest.source);
  }

  async function apiFor(manifest: Manifest): Promise<{ api: ApiName; namespaced: boolean } | undefined> {
    const order: ApiName[] = managementFiles.has(manifest.source) ? ['management', 'fleet'] : ['fleet'];
    for (const api of options.to ? [options.to] : order) {
      const resource = await servedBy(api, manifest);
      if (resource) return { api, namespaced: resource.namespaced };
    }
    // A kind that this same call defines goes where its CRD goes.
    const definition = definitionFor(manifest);
    const target = definition && (await apiFor(definition));
    return (
      target && { api: target.api, namespaced: valueAt(definition?.object, 'spec', 'scope') !== 'Cluster' }
    );
  }

  const routed = new Map<string, Routed>();
  const unserved: Manifest[] = [];
  for (const manifest of manifests) {
    const target = await apiFor(manifest);
    const client = target && (await clientOf(target.api));
    if (!target || !client) {
      unserved.push(manifest);
      continue;
    }
    const namespace = target.namespaced ? namespaceFor(manifest, options.namespace, client) : undefined;
    const object = { ...manifest.object, metadata: { ...manifest.object.metadata, namespace } };
    const key = `${target.api} ${groupKind(object)} ${keyOf(object.metadata)}`;
    const earlier = routed.get(key);
    if (earlier) {
      say(
        `warning: ${placeOf(earlier)} and ${placeOf(manifest)} both name ${describeObject(object)}; the last one counts`,
      );
    }
    routed.set(key, { ...manifest, object, api: target.api, client });
  }
  return { routed: [...routed.values()], unserved };
}

export function placeOf({ source, line }: Manifest): string {
  return `${source}:${line}`;
}

export function isDefinition(object: UntypedObject): boolean {
  return groupKind(object) === groupKind(CustomResourceDefinition);
}

function defines(definition: UntypedObject, object: UntypedObject): boolean {
  const [group, kind] = [valueAt(definition, 'spec', 'group'), valueAt(definition, 'spec', 'names', 'kind')];
  return (
    isDefinition(definition) &&
    !isDefinition(object) &&
    `${String(kind)}.${String(group)}` === groupKind(object)
  );
}

function namespaceFor(manifest: Manifest, flag: string | undefined, client: Client): string {
  const own = manifest.object.metadata.namespace;
  if (own && flag && own !== flag) {
    throw new Error(
      `${placeOf(manifest)}: the object is in the namespace ${own}, but -n says ${flag}; nothing was changed`,
    );
  }
  return own || flag || client.namespace;
}

/** No API serves an apiVersion that is not even well formed. */
function unlessMalformed(error: unknown): undefined {
  if (error instanceof UnknownKindError) return undefined;
  throw error;
}
