import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { contractLabel } from '../lifecycle/contract.ts';
import { ANNOTATIONS } from '../lifecycle/keys.ts';

export const INFRASTRUCTURE_GROUP = 'infrastructure.fleetkeel.io';
export const CONTROL_PLANE_GROUP = 'controlplane.fleetkeel.io';
export const VERSION = 'v1alpha1';

/** Says on the kind's CRD which contract it follows, and that its objects cannot move. */
export function underContract<T extends KubeObject>(kind: CustomKind<T>): CustomKind<T> {
  const labels = { [contractLabel('v1beta2')]: VERSION };
  const annotations = {
    [ANNOTATIONS.immovable]: 'a local cluster lives in the folder of the sandbox that made it',
  };
  return {
    ...kind,
    crd() {
      const crd = kind.crd();
      return { ...crd, metadata: { ...crd.metadata, labels, annotations } };
    },
  };
}
