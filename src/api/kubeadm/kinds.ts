import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { KubeadmConfig, KubeadmConfigTemplate } from './config.ts';
import { KubeadmControlPlane } from './control-plane.ts';

export const BOOTSTRAP_KINDS: CustomKind<KubeObject>[] = [KubeadmConfig, KubeadmConfigTemplate];
export const CONTROL_PLANE_KINDS: CustomKind<KubeObject>[] = [KubeadmControlPlane];
