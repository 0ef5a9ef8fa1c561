import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';

export const BOOTSTRAP_KINDS: CustomKind<KubeObject>[] = [];
export const CONTROL_PLANE_KINDS: CustomKind<KubeObject>[] = [];
