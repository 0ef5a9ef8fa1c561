import type { Lifecycle } from '../context.ts';
import { startClusters } from './cluster.ts';
import { startHealthChecks } from './health-check.ts';
import { startMachineDeployments } from './machine-deployment.ts';
import { startMachinePools } from './machine-pool.ts';
import { startMachineSets } from './machine-set.ts';
import { startMachines } from './machine.ts';
import { startResourceSets } from './resource-set.ts';

/** Cluster API's core. It knows every provider, Fleetkeel's own too, only by the contracts. */
export function startCore(lifecycle: Lifecycle): void {
  startClusters(lifecycle);
  startMachines(lifecycle);
  startMachineSets(lifecycle);
  startMachineDeployments(lifecycle);
  startMachinePools(lifecycle);
  startHealthChecks(lifecycle);
  startResourceSets(lifecycle);
}
