import { join } from 'node:path';
import type { ClusterConfig } from '../../kube/config.ts';
import { loadConfig } from '../../kube/kubeconfig.ts';
import type { Lifecycle } from '../../lifecycle/context.ts';
import { clustersOf, configOf } from '../machines/clusters.ts';
import type { SandboxRecord } from '../record.ts';
import { startClusterController } from './cluster-controller.ts';
import { startControlPlaneController } from './control-plane-controller.ts';
import { startMachineController } from './machine-controller.ts';
import { machinesFlavor } from './machines-flavor.ts';
import { Planes } from './planes.ts';
import { sandboxFlavor } from './sandbox-flavor.ts';
import { Site } from './site.ts';

/** The sandbox's administrator. Whoever can run the provider can read those credentials anyway. */
export function managementConfig(home: string, record: SandboxRecord): ClusterConfig {
  return record.machines
    ? configOf(clustersOf(home, record)[0])
    : loadConfig({ path: join(home, 'clusters', 'management', 'admin.kubeconfig') });
}

/** Starts the controllers of the local provider's kinds. Only one process may do so for a folder. */
export function startLocalProvider(lifecycle: Lifecycle, home: string, record: SandboxRecord): void {
  const site = new Site(home);
  const planes = record.machines ? undefined : new Planes(lifecycle.scope, site);
  const flavor = planes ? sandboxFlavor(site, planes, lifecycle.clock) : machinesFlavor(site, lifecycle);
  startClusterController(lifecycle, flavor);
  startControlPlaneController(lifecycle, site, planes);
  startMachineController(lifecycle, flavor);
}
