import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';

export const AZURE_KINDS: CustomKind<KubeObject>[] = [];
