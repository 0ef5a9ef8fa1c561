import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import { conversionOf } from './conversions.ts';

const API_VERSION = 'admissionregistration.k8s.io/v1';

/**
 * A policy and its binding that refuse a `v1beta1` reference to another namespace, which `v1beta2` would take for
 * one to its own. A CRD's rules cannot do it, as they do not see an object's namespace. None if these kinds have no
 * references.
 */
export function namespacePolicy(
  metadata: KubeObject['metadata'],
  definitions: CustomResourceDefinition[],
): KubeObject[] {
  const kinds = definitions
    .map(({ spec: { group, names } }) => ({
      group,
      plural: names.plural,
      paths: conversionOf(group, names.kind)?.v1beta1.references ?? [],
    }))
    .filter(({ paths }) => paths.length > 0);
  if (kinds.length === 0) return [];

  const resourceRules = kinds.map(({ group, plural }) => ({
    apiGroups: [group],
    apiVersions: ['v1beta1'],
    resources: [plural],
    operations: ['CREATE', 'UPDATE'],
  }));
  const validations = [...new Set(kinds.flatMap(({ paths }) => paths.map((path) => path.join('.'))))].map(
    (path) => ({
      expression: `dyn(object).?${path.replaceAll('.', '.?')}.?namespace.orValue('') in ['', request.namespace]`,
      message: `${path}.namespace must be the object's own: a reference cannot cross namespaces`,
    }),
  );
  const policy = { matchConstraints: { matchPolicy: 'Exact', resourceRules }, validations };
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  return Object.entries({ ValidatingAdmissionPolicy: policy, ValidatingAdmissionPolicyBinding: binding }).map(
    ([kind, spec]) => ({ apiVersion: API_VERSION, kind, metadata, spec }),
  );
}
