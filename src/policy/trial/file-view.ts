import { valueAt } from '../../kube/json.ts';
import { keyOf, type KubeObject } from '../../kube/object.ts';
import { matchesLabels } from '../../kube/selectors.ts';
import type { ResourceKind } from '../guest.ts';
import type { ClusterView } from '../host/cluster-view.ts';
import { guessResource } from './resources.ts';

/** A cluster that holds these objects and no others. */
export function viewOf(objects: KubeObject[]): ClusterView {
  function within(kind: ResourceKind, namespace: string | undefined): KubeObject[] {
    const wanted = guessResource(kind, objects).namespaced ? namespace : undefined;
    return objects.filter(
      (object) =>
        object.apiVersion === kind.apiVersion &&
        object.kind === kind.kind &&
        (!wanted || object.metadata.namespace === wanted),
    );
  }
  return {
    async get(kind, at) {
      const found = within(kind, at.namespace).find(({ metadata }) => metadata.name === at.name);
      if (!found) throw new Error(`${kind.kind} ${keyOf(at)} is not found in the files; add it with --with`);
      return found;
    },
    list: async (kind, { namespace, labels = {}, fields }) =>
      within(kind, namespace).filter(
        (object) => matchesLabels(labels, object.metadata.labels) && matchesFields(object, fields),
      ),
    pluralOf: async (kind) => guessResource(kind, objects).plural,
    review: () => Promise.reject(new Error('can_i needs a cluster')),
  };
}

function matchesFields(object: KubeObject, selector = ''): boolean {
  return selector
    .split(',')
    .filter(Boolean)
    .every((term) => {
      const [, path = '', operator, wanted] = /^\s*([^!=]*?)\s*(!=|==?)(.*)$/.exec(term) ?? [];
      const value = valueAt(object, ...path.split('.')) ?? '';
      return ((typeof value === 'string' ? value : JSON.stringify(value)) === wanted) === (operator !== '!=');
    });
}
