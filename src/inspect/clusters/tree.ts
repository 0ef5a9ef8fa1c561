import {
  conditionOf,
  conditionsOf,
  controlPlaneCounts,
  isInitialized,
  isProvisioned,
  numberAt,
  textAt,
  type ForeignCondition,
} from '../../api/lifecycle/contract.ts';
import { LABELS } from '../../api/lifecycle/keys.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import type { KubeObject } from '../../kube/object.ts';
import { asLabel } from '../../lifecycle/machines.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** One object of a cluster, with those beneath it. */
export interface ClusterNode {
  kind: string;
  name: string;
  /** `Ready`, or the condition or reason that says most about why it is not. */
  state: string;
  message?: string | undefined;
  since?: string | undefined;
  version?: string | undefined;
  replicas?: { ready: number; upToDate: number; wanted: number } | undefined;
  conditions: ForeignCondition[];
  children: ClusterNode[];
}

// Each of these says more, while it is true, than that the object is not ready.
const TROUBLES = ['Paused', 'Stalled', 'Retrying', 'Deleting'];
const ACTIVITIES = ['Remediating', 'RollingOut', 'ScalingUp', 'ScalingDown'];

export function clusterTree({
  cluster,
  infrastructure,
  controlPlane,
  deployments,
  pools,
  machines,
}: ClusterSnapshot): ClusterNode {
  const unplaced = new Set(machines);
  function take(label: string, owner?: KubeObject): ClusterNode[] {
    const own = [...unplaced].filter(({ metadata: { labels = {} } }) =>
      owner ? labels[label] === asLabel(owner.metadata.name) : label in labels,
    );
    for (const machine of own) unplaced.delete(machine);
    return own.map(machineNode);
  }
  const counts = controlPlane && controlPlaneCounts(controlPlane);
  const children = [
    infrastructure && nodeOf(infrastructure.object, isProvisioned(infrastructure)),
    controlPlane && {
      ...nodeOf(controlPlane.object, isInitialized(controlPlane)),
      replicas: counts && {
        ready: counts.readyReplicas ?? 0,
        upToDate: counts.upToDateReplicas ?? 0,
        wanted: counts.desiredReplicas ?? 0,
      },
      children: take(LABELS.controlPlane),
    },
    ...deployments.map((deployment) => groupNode(deployment, take(LABELS.deployment, deployment))),
    ...pools.map((pool) => groupNode(pool, take(LABELS.pool, pool))),
    ...[...unplaced].map(machineNode),
  ];
  return { ...nodeOf(cluster, false), children: children.filter((child) => child !== undefined) };
}

/** A node and all beneath it, parents first. */
export function flatten(node: ClusterNode): ClusterNode[] {
  return [node, ...node.children.flatMap(flatten)];
}

/** Names the object that most likely holds this one up, and why. */
export function blame(root: ClusterNode): string {
  const nodes = flatten(root);
  const culprit =
    nodes.find(({ state }) => state !== 'Deleting' && TROUBLES.includes(state)) ??
    nodes.findLast(({ state }) => state === 'Deleting') ??
    nodes.slice(1).find(({ state }) => state !== 'Ready') ??
    root;
  const { kind, name, state, message } = culprit;
  const why = message || (state === 'Ready' ? 'its status has not caught up yet' : state);
  return `${kind} ${name}: ${why}`;
}

function groupNode(group: KubeObject, children: ClusterNode[]): ClusterNode {
  const [ready = 0, upToDate = 0] = ['readyReplicas', 'upToDateReplicas'].map((field) =>
    numberAt(group, 'status', field),
  );
  const replicas = { ready, upToDate, wanted: numberAt(group, 'spec', 'replicas') ?? 1 };
  return {
    ...nodeOf(group, false),
    version: textAt(group, 'spec', 'template', 'spec', 'version'),
    replicas,
    children,
  };
}

function machineNode(machine: Machine): ClusterNode {
  return nodeOf(machine, false);
}

/** `isDone` counts for a provider that has no conditions. */
function nodeOf(object: KubeObject, isDone: boolean): ClusterNode {
  const holding = (types: string[]): ForeignCondition | undefined =>
    types.map((type) => conditionOf(object, type)).find((found) => found?.status === 'True');
  const main = conditionOf(object, 'Available') ?? conditionOf(object, 'Ready');
  const isReady = main ? main.status === 'True' : isDone;
  const named = holding(TROUBLES) ?? (isReady ? holding(ACTIVITIES) : undefined);
  return {
    kind: object.kind,
    name: object.metadata.name,
    state: named?.type ?? (isReady ? 'Ready' : main?.reason || 'Pending'),
    message: (named ?? (isReady ? undefined : main))?.message || textAt(object, 'status', 'failureMessage'),
    since: (named ?? main)?.lastTransitionTime,
    version: textAt(object, 'spec', 'version'),
    conditions: conditionsOf(object),
    children: [],
  };
}
