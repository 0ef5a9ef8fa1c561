import type { Lifecycle } from '../context.ts';
import { startClusters } from './cluster.ts';
import { shareAzure } from './context.ts';
import { startControlPlanes } from './control-plane.ts';
import { startMachinePools } from './machine-pool.ts';

/** Runs the provider `azure-aso`: AKS clusters, which Azure Service Operator makes from the objects applied here. */
export function startAzure(lifecycle: Lifecycle, env: NodeJS.ProcessEnv = process.env): void {
  const azure = shareAzure(lifecycle, env);
  startClusters(azure);
  startControlPlanes(azure);
  startMachinePools(azure);
}
