import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { GroupKind } from '../lifecycle/contract.ts';

/** The `apiVersion` under which `v1beta1` names a provider's kind. Undefined if its CRD is not installed. */
export type ApiVersionOf = (kind: GroupKind) => string | undefined;

/** The versions that a kind serves beside its stored one, and that need converting. */
export function convertedVersions(
  _crd: CustomResourceDefinition,
): CustomResourceDefinition['spec']['versions'] {
  return [];
}

export function convert(object: KubeObject, _apiVersion: string, _apiVersionOf: ApiVersionOf): KubeObject {
  return object;
}
