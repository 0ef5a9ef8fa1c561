import type { Client } from '../kube/client.ts';
import type { ApiResource } from '../kube/discovery.ts';
import { valueAt } from '../kube/json.ts';
import { describeObject, groupKind, isBeingDeleted, type KubeObject } from '../kube/object.ts';

// What Kubernetes puts into a namespace by itself, or what is left of things that ran there.
const INCIDENTAL_KINDS = new Set(['Event', 'Event.events.k8s.io', 'Endpoints', 'Lease.coordination.k8s.io']);
const INCIDENTAL_OBJECTS = new Set(['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt']);

/** Deleting a Namespace or a CRD deletes all that is in it. This names one thing that would go, if there is any. */
export async function findContent(client: Client, container: KubeObject): Promise<string | undefined> {
  const kind = groupKind(container);
  if (kind !== 'Namespace' && kind !== 'CustomResourceDefinition.apiextensions.k8s.io') return undefined;
  const namespace = kind === 'Namespace' ? container.metadata.name : undefined;
  const holds = (resource: ApiResource): boolean =>
    namespace
      ? resource.namespaced && !INCIDENTAL_KINDS.has(groupKind(resource))
      : groupKind(resource) ===
        `${String(valueAt(container, 'spec', 'names', 'kind'))}.${String(valueAt(container, 'spec', 'group'))}`;

  const { resources, unavailable } = await client.discovery.all();
  if (namespace && unavailable.length > 0) {
    throw new Error(
      `Cannot tell what the namespace ${namespace} on ${client.name} holds: ${unavailable.join(', ')} does not answer`,
    );
  }
  const stored = resources.filter(
    (resource) => holds(resource) && ['list', 'delete'].every((verb) => resource.verbs.includes(verb)),
  );
  for (const resource of new Map(stored.map((candidate) => [groupKind(candidate), candidate])).values()) {
    for await (const { items } of client.pages(resource, { namespace, metadataOnly: true })) {
      const content = items.find((object) => !isBeingDeleted(object) && !(namespace && goesAnyway(object)));
      if (content) return describeObject(content);
    }
  }
  return undefined;
}

/** An owned object goes with its owner, which is judged by itself if it is still in the namespace. */
function goesAnyway(object: KubeObject): boolean {
  return (
    INCIDENTAL_OBJECTS.has(`${groupKind(object)}/${object.metadata.name}`) ||
    Boolean(object.metadata.ownerReferences?.length)
  );
}
