import {
  AzureASOManagedCluster,
  AzureASOManagedControlPlane,
  AzureASOManagedMachinePool,
} from '../../api/azure/kinds.ts';
import { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import type { Informer } from '../../runtime/informer.ts';
import type { Lifecycle } from '../context.ts';
import { Operator } from './operator.ts';

/** What this provider's three controllers share. */
export interface Azure {
  lifecycle: Lifecycle;
  operator: Operator;
  /** The hub's own, which says where Microsoft Entra is and holds a workload identity. */
  env: NodeJS.ProcessEnv;
  infrastructures: Informer<AzureASOManagedCluster>;
  controlPlanes: Informer<AzureASOManagedControlPlane>;
  pools: Informer<AzureASOManagedMachinePool>;
  machinePools: Informer<MachinePool>;
}

export function shareAzure(lifecycle: Lifecycle, env: NodeJS.ProcessEnv): Azure {
  return {
    lifecycle,
    env,
    operator: new Operator(lifecycle),
    infrastructures: lifecycle.informer(AzureASOManagedCluster),
    controlPlanes: lifecycle.informer(AzureASOManagedControlPlane),
    pools: lifecycle.informer(AzureASOManagedMachinePool),
    machinePools: lifecycle.informer(MachinePool),
  };
}
