import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { LocalCluster } from './local-cluster.ts';
import { LocalControlPlane } from './local-control-plane.ts';
import { LocalMachine, LocalMachineTemplate } from './local-machine.ts';

export const LOCAL_KINDS: CustomKind<KubeObject>[] = [
  LocalCluster,
  LocalControlPlane,
  LocalMachine,
  LocalMachineTemplate,
];
