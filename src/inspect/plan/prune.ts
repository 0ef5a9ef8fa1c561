import { identityOf, refOf } from '../../delivery/names.ts';
import { isTemplate } from '../../dispatch/templates.ts';
import { Namespace } from '../../kube/kinds.ts';
import { isBeingDeleted, type KubeObject, type UntypedObject } from '../../kube/object.ts';
import { matchesLabels, type LabelSelector } from '../../kube/selectors.ts';
import { policiesIn, type FleetSnapshot } from '../fleet/snapshot.ts';
import { distinctKinds, type Templates } from '../fleet/templates.ts';

export interface Pruning {
  selector: LabelSelector;
  /** Where to look beside the input's own namespaces. */
  namespace: string | undefined;
}

/** The templates and policies that match and that the input lacks: cluster-scoped ones, and those in its namespaces. */
export async function findPruned(
  input: KubeObject[],
  { selector, namespace }: Pruning,
  snapshot: FleetSnapshot,
  templates: Templates,
): Promise<UntypedObject[]> {
  const given = new Set(input.map((object) => identityOf(refOf(object))));
  const namespaces = new Set([undefined, namespace, ...input.map(({ metadata }) => metadata.namespace)]);
  const dispatched = snapshot.allBindings
    .list()
    .map(({ spec }) => spec.resource)
    .filter((ref) => namespaces.has(ref.namespace));
  const lists = distinctKinds([Namespace, ...dispatched]).flatMap((kind) => {
    const places = dispatched.filter((ref) => ref.kind === kind.kind).map((ref) => ref.namespace);
    return [...new Set(places.length > 0 ? places : [undefined])].map((place) => templates.list(kind, place));
  });
  const found = [
    ...(await Promise.all(lists)).flat().filter(isTemplate),
    ...policiesIn(snapshot),
  ] as UntypedObject[];
  const pruned = found.filter((object) => {
    const { labels, annotations = {} } = object.metadata;
    // Helm deletes neither a hook nor what it was told to keep.
    const isKept = annotations['helm.sh/resource-policy'] === 'keep' || 'helm.sh/hook' in annotations;
    return (
      namespaces.has(object.metadata.namespace) &&
      matchesLabels(selector, labels) &&
      !given.has(identityOf(refOf(object))) &&
      !isKept &&
      !isBeingDeleted(object)
    );
  });
  return [...new Map(pruned.map((object) => [identityOf(refOf(object)), object])).values()];
}
