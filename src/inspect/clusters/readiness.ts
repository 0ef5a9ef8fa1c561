import {
  conditionOf,
  controlPlaneCounts,
  isTrue,
  numberAt,
  upgradeTarget,
} from '../../api/lifecycle/contract.ts';
import type { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import type { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { ClusterSnapshot } from './snapshot.ts';
import { blame, clusterTree } from './tree.ts';

/** Gives the object that a stage waits for and why, or undefined once it is done. */
export type StageCheck = (snapshot: ClusterSnapshot) => string | undefined;

export const infrastructureObstacle: StageCheck = (snapshot) =>
  snapshot.cluster.status?.initialization?.infrastructureProvisioned
    ? undefined
    : explain(snapshot, snapshot.infrastructure?.object, 'InfrastructureReady');

export const initializationObstacle: StageCheck = (snapshot) => {
  const { cluster, controlPlane } = snapshot;
  if (!cluster.status?.initialization?.controlPlaneInitialized) {
    return explain(snapshot, controlPlane?.object, 'ControlPlaneInitialized');
  }
  return isTrue(cluster, 'RemoteConnectionProbe')
    ? undefined
    : explain(snapshot, undefined, 'RemoteConnectionProbe');
};

export const controlPlaneObstacle: StageCheck = (snapshot) => {
  const { cluster, controlPlane } = snapshot;
  const {
    desiredReplicas,
    replicas,
    readyReplicas,
    upToDateReplicas = desiredReplicas,
  } = (controlPlane && controlPlaneCounts(controlPlane)) ?? {};
  const isWhole = [replicas, readyReplicas, upToDateReplicas].every((count) => count === desiredReplicas);
  const isSettled =
    !controlPlane || (isObserved(controlPlane.object) && isWhole && !upgradeTarget(controlPlane));
  if (isSettled && isTrue(cluster, 'ControlPlaneAvailable')) return undefined;
  return explain(snapshot, controlPlane?.object, 'ControlPlaneAvailable');
};

export const deploymentsObstacle: StageCheck = (snapshot) => groupsObstacle(snapshot, snapshot.deployments);

export const poolsObstacle: StageCheck = (snapshot) => groupsObstacle(snapshot, snapshot.pools);

function groupsObstacle(
  snapshot: ClusterSnapshot,
  groups: (MachineDeployment | MachinePool)[],
): string | undefined {
  const short = groups.find((group) => {
    const { replicas, availableReplicas = 0, upToDateReplicas = 0 } = group.status ?? {};
    const isWhole = [replicas, availableReplicas, upToDateReplicas].every(
      (count) => count === group.spec.replicas,
    );
    return !(isObserved(group) && isWhole && isTrue(group, 'Available'));
  });
  return short && explain(snapshot, short, 'WorkersAvailable');
}

/** A status from before the last edit says nothing of it. A provider need not tell. */
function isObserved(object: KubeObject): boolean {
  return (numberAt(object, 'status', 'observedGeneration') ?? Infinity) >= (object.metadata.generation ?? 0);
}

/** Without a part to look at, or while the Cluster itself is held up, it is the Cluster's condition that says why. */
function explain(snapshot: ClusterSnapshot, part: KubeObject | undefined, type: string): string {
  const root = clusterTree(snapshot);
  if (['Paused', 'Stalled', 'Retrying', 'Deleting'].includes(root.state)) return blame(root);
  const node = root.children.find(({ kind, name }) => kind === part?.kind && name === part.metadata.name);
  if (node) return blame(node);
  return `Cluster ${root.name}: ${conditionOf(snapshot.cluster, type)?.message || 'no controller has seen it yet; check that the hub runs'}`;
}
