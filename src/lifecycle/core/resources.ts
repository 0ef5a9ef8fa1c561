import type { ClusterResourceSet } from '../../api/lifecycle/resource-set.ts';
import type { Client } from '../../kube/client.ts';
import { isConflict } from '../../kube/errors.ts';
import { hashJson } from '../../kube/json.ts';
import { ConfigMap, CustomResourceDefinition, Secret } from '../../kube/kinds.ts';
import { parseManifests } from '../../kube/manifests.ts';
import type { KubeObject } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import { untilServed } from '../../runtime/crd.ts';
import { adopted, ownerReference, save } from '../ownership.ts';

type Spec = ClusterResourceSet['spec'];

/** One ConfigMap or Secret of a ClusterResourceSet, with the objects that it holds. */
export type Resource = Spec['resources'][number] & { hash: string; objects: KubeObject[] };

// So that whoever may write a set cannot have just any Secret of the namespace copied to a cluster.
const SECRET_TYPE = 'addons.cluster.x-k8s.io/resource-set';
const FIRST = ['Namespace', CustomResourceDefinition.kind];

/** The set becomes an owner of it, by which a move finds it. */
export async function readResource(
  client: Client,
  set: ClusterResourceSet,
  { kind, name }: Spec['resources'][number],
): Promise<Resource> {
  const stored = await client.find<Secret>(kind === 'Secret' ? Secret : ConfigMap, {
    namespace: set.metadata.namespace,
    name,
  });
  if (!stored) throw new Error(`${kind} ${name} does not exist`);
  if (kind === 'Secret' && stored.type !== SECRET_TYPE) {
    throw new Error(`Secret ${name} must have the type ${SECRET_TYPE}`);
  }
  await save(client, stored, adopted(stored, ownerReference(set), {}));
  const objects = Object.entries(stored.data ?? {}).flatMap(([key, text]) => {
    const source = `${key} in ${kind} ${name}`;
    try {
      return parseManifests(kind === 'Secret' ? (secretText(stored, key) ?? '') : text, source).map(
        ({ object }) => object,
      );
    } catch (error) {
      // A syntax error may quote the text.
      throw kind === 'Secret' ? new Error(`${source} does not hold manifests`) : error;
    }
  });
  return { kind, name, hash: hashJson(stored.data), objects };
}

/** `ApplyOnce` leaves an object that is there already as it is. */
export async function applyResource(
  cluster: Client,
  objects: KubeObject[],
  strategy: Spec['strategy'],
): Promise<void> {
  for (const object of objects.toSorted(
    (left, right) => Number(FIRST.includes(right.kind)) - Number(FIRST.includes(left.kind)),
  )) {
    try {
      await (strategy === 'Reconcile' ? cluster.apply(object, { force: true }) : cluster.create(object));
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
    if (object.kind === CustomResourceDefinition.kind) {
      await untilServed(cluster, object as CustomResourceDefinition);
    }
  }
}
