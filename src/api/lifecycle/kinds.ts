import { Cluster } from './cluster.ts';
import { MachineDeployment } from './machine-deployment.ts';
import { MachineHealthCheck } from './machine-health-check.ts';
import { MachinePool } from './machine-pool.ts';
import { MachineSet } from './machine-set.ts';
import { Machine } from './machine.ts';
import { ClusterResourceSet, ClusterResourceSetBinding } from './resource-set.ts';

export const CORE_KINDS = [
  Cluster,
  Machine,
  MachineSet,
  MachineDeployment,
  MachinePool,
  MachineHealthCheck,
  ClusterResourceSet,
  ClusterResourceSetBinding,
];
