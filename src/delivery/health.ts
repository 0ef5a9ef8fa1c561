import { isEnforcementKind } from '../api/admission/keys.ts';
import type { Health } from '../api/work/work.ts';
import { isRecord, valueAt } from '../kube/json.ts';
import { groupKind, type KubeObject } from '../kube/object.ts';
import { retainsReplicas } from './manifest.ts';

type Rule = (copy: KubeObject) => boolean;

const counter = (copy: KubeObject, name: string): number => Number(valueAt(copy, 'status', name) ?? 0);
const wanted = (copy: KubeObject): number => Number(valueAt(copy, 'spec', 'replicas') ?? 1);
const isObserved: Rule = (copy) => counter(copy, 'observedGeneration') >= (copy.metadata.generation ?? 0);

const isRolledOut: Rule = (copy) =>
  isObserved(copy) &&
  counter(copy, 'updatedReplicas') >= wanted(copy) &&
  counter(copy, 'replicas') <= counter(copy, 'updatedReplicas') &&
  counter(copy, 'availableReplicas') >= counter(copy, 'updatedReplicas');

/** Pods below a partition, and all under OnDelete, are meant to stay as they are. */
const isStatefulSetReady: Rule = (copy) => {
  const strategy = valueAt(copy, 'spec', 'updateStrategy');
  const kept =
    valueAt(strategy, 'type') === 'OnDelete'
      ? wanted(copy)
      : Number(valueAt(strategy, 'rollingUpdate', 'partition') ?? 0);
  return (
    isObserved(copy) &&
    counter(copy, 'replicas') === wanted(copy) &&
    counter(copy, 'availableReplicas') >= wanted(copy) &&
    counter(copy, 'updatedReplicas') >= wanted(copy) - kept
  );
};

const isDaemonSetReady: Rule = (copy) =>
  isObserved(copy) &&
  counter(copy, 'numberAvailable') >= counter(copy, 'desiredNumberScheduled') &&
  (valueAt(copy, 'spec', 'updateStrategy', 'type') === 'OnDelete' ||
    counter(copy, 'updatedNumberScheduled') >= counter(copy, 'desiredNumberScheduled'));

const hasItsReplicas: Rule = (copy) => isObserved(copy) && counter(copy, 'availableReplicas') >= wanted(copy);

/** A Ready condition decides, if there is one, but not while it is about an earlier spec. */
const isNotUnready: Rule = (copy) => {
  const ready = conditionIn(valueAt(copy, 'status'), 'Ready');
  if (!ready) return true;
  const observed = ready.observedGeneration ?? valueAt(copy, 'status', 'observedGeneration');
  return (
    ready.status === 'True' && !(typeof observed === 'number' && observed < (copy.metadata.generation ?? 0))
  );
};

/** With no controller on the member it has no status, and is in force nowhere. */
const isInForce: Rule = (copy) => holds(valueAt(copy, 'status'), 'Ready') && isNotUnready(copy);

const hasAddress: Rule = (copy) => valueAt(copy, 'status', 'loadBalancer', 'ingress') !== undefined;

/** A condition of a status whose shape is not known. */
export function conditionIn(status: unknown, type: string): Record<string, unknown> | undefined {
  const conditions = valueAt(status, 'conditions');
  return Array.isArray(conditions)
    ? conditions.filter(isRecord).find((item) => item.type === type)
    : undefined;
}

export function holds(status: unknown, type: string): boolean {
  return conditionIn(status, type)?.status === 'True';
}

const RULES: Record<string, Rule> = {
  'Deployment.apps': isRolledOut,
  'StatefulSet.apps': isStatefulSetReady,
  'ReplicaSet.apps': hasItsReplicas,
  ReplicationController: hasItsReplicas,
  'DaemonSet.apps': isDaemonSetReady,
  'Job.batch': (copy) => !holds(valueAt(copy, 'status'), 'Failed'),
  Pod: (copy) => valueAt(copy, 'status', 'phase') === 'Succeeded' || holds(valueAt(copy, 'status'), 'Ready'),
  Service: (copy) => valueAt(copy, 'spec', 'type') !== 'LoadBalancer' || hasAddress(copy),
  'Ingress.networking.k8s.io': hasAddress,
  PersistentVolumeClaim: (copy) => valueAt(copy, 'status', 'phase') === 'Bound',
  'PodDisruptionBudget.policy': (copy) =>
    isObserved(copy) && counter(copy, 'currentHealthy') >= counter(copy, 'desiredHealthy'),
};

/** A kind with no rule and no Ready condition is healthy by being there. */
export function healthOf(copy: KubeObject): Health {
  const kind = groupKind(copy);
  const isHealthy =
    (Object.hasOwn(RULES, kind) && RULES[kind]) || (isEnforcementKind(copy) ? isInForce : isNotUnready);
  return isHealthy(copy) ? 'Healthy' : 'Unhealthy';
}

/**
 * A copy's status as its Work reports it. With the generation beside it, `observedGeneration` can be judged, and
 * with `retainedReplicas` the counts can, where an autoscaler has the say.
 */
export function reflectedStatus(copy: KubeObject): Record<string, unknown> | undefined {
  const status = valueAt(copy, 'status');
  const retainedReplicas = retainsReplicas(copy) ? valueAt(copy, 'spec', 'replicas') : undefined;
  return isRecord(status)
    ? { ...withoutNulls(status), generation: copy.metadata.generation, retainedReplicas }
    : undefined;
}

/** A status patch cannot store a null, so a status with one would never equal the stored one. Pods have them. */
function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutNulls(field)])) as T;
}
