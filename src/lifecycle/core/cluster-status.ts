import type { Cluster } from '../../api/lifecycle/cluster.ts';
import {
  conditionOf,
  controlPlaneCounts,
  isInitialized,
  isProvisioned,
  isTrue,
} from '../../api/lifecycle/contract.ts';
import type { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import type { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import type { MachineSet } from '../../api/lifecycle/machine-set.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import { valueAt } from '../../kube/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { StatusDraft } from '../../runtime/status.ts';
import { during, unless, waitingFor } from '../conditions.ts';
import { countMachines, oldestFirst } from '../machines.ts';
import { found, partCondition, type Part } from './parts.ts';

/** All that a Cluster's status sums up. */
export interface ClusterParts {
  infrastructure: Part | undefined;
  controlPlane: Part | undefined;
  pools: MachinePool[];
  deployments: MachineDeployment[];
  sets: MachineSet[];
  workers: Machine[];
  controlPlaneMachines: Machine[];
}

const COUNTS = ['replicas', 'readyReplicas', 'availableReplicas', 'upToDateReplicas'] as const;

export function reportParts(parts: ClusterParts, status: StatusDraft<Cluster>): void {
  const { infrastructure, controlPlane, pools, deployments, controlPlaneMachines } = parts;
  const plane = found(controlPlane);
  const ownMachines = {
    ...countMachines(controlPlaneMachines),
    desiredReplicas: controlPlaneMachines.length,
  };
  status.assign({
    controlPlane: controlPlane ? plane && controlPlaneCounts(plane) : ownMachines,
    workers: countWorkers(parts),
  });

  status.set(
    infrastructure
      ? partCondition('InfrastructureReady', infrastructure, isProvisioned(found(infrastructure)))
      : unless('InfrastructureReady', undefined),
  );
  const unborn = plane
    ? waitingFor(plane.object, conditionOf(plane.object, 'Initialized'))
    : (controlPlane?.missing ?? 'No Machine of the control plane has a Node');
  status.set(
    unless(
      'ControlPlaneInitialized',
      status.value.initialization?.controlPlaneInitialized ? undefined : unborn,
      'NotInitialized',
    ),
  );
  const serves =
    plane?.contract === 'v1beta1' ? valueAt(plane.object, 'status', 'ready') === true : isInitialized(plane);
  status.set(
    controlPlane
      ? partCondition('ControlPlaneAvailable', controlPlane, serves, 'Available')
      : unless(
          'ControlPlaneAvailable',
          ownMachines.readyReplicas > 0 ? undefined : 'No Machine of the control plane is ready',
          'NotAvailable',
        ),
  );

  const groups: KubeObject[] = [...deployments, ...pools].toSorted(oldestFirst);
  const short = groups.find((group) => !isTrue(group, 'Available'));
  status.set(
    unless('WorkersAvailable', short && waitingFor(short, conditionOf(short, 'Available')), 'NotAvailable'),
  );
  for (const type of ['RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating']) {
    const busy = [plane?.object, ...groups].find((object) => isTrue(object, type));
    status.set(
      during(type, busy && `${busy.kind} ${busy.metadata.name}: ${conditionOf(busy, type)?.message}`),
    );
  }
}

function countWorkers({
  pools,
  deployments,
  sets,
  workers,
}: ClusterParts): NonNullable<Cluster['status']>['workers'] {
  const single = workers.filter(isOnItsOwn);
  const groups = [
    ...pools,
    ...deployments,
    ...sets.filter(isOnItsOwn),
    { spec: { replicas: single.length }, status: countMachines(single, () => true) },
  ];
  return {
    desiredReplicas: groups.reduce((sum, { spec }) => sum + (spec.replicas ?? 0), 0),
    ...Object.fromEntries(
      COUNTS.map((count) => [count, groups.reduce((sum, { status }) => sum + (status?.[count] ?? 0), 0)]),
    ),
  };
}

function isOnItsOwn({ metadata }: KubeObject): boolean {
  return !metadata.ownerReferences?.some(({ controller }) => controller);
}
