import type { Health } from '../api/work/work.ts';
import { isRecord, valueAt } from '../kube/json.ts';
import { groupKind, type KubeObject } from '../kube/object.ts';

type Rule = (copy: KubeObject) => boolean;

const counter = (copy: KubeObject, name: string): number => Number(valueAt(copy, 'status', name) ?? 0);
const wanted = (copy: KubeObject): number => Number(valueAt(copy, 'spec', 'replicas') ?? 1);
const isObserved: Rule = (copy) => counter(copy, 'observedGeneration') >= (copy.metadata.generation ?? 0);

const isRolledOut: Rule = (copy) =>
  isObserved(copy) &&
  counter(copy, 'updatedReplicas') >= wanted(copy) &&
  counter(copy, 'replicas') <= counter(copy, 'updatedReplicas') &&
  counter(copy, 'availableReplicas') >= counter(copy, 'updatedReplicas');

const hasAddress: Rule = (copy) => valueAt(copy, 'status', 'loadBalancer', 'ingress') !== undefined;

function holds(copy: KubeObject, type: string): boolean {
  const conditions = valueAt(copy, 'status', 'conditions');
  return (
    Array.isArray(conditions) &&
    conditions.some((item) => valueAt(item, 'type') === type && valueAt(item, 'status') === 'True')
  );
}

const RULES: Record<string, Rule> = {
  'Deployment.apps': isRolledOut,
  'StatefulSet.apps': isRolledOut,
  'ReplicaSet.apps': (copy) => isObserved(copy) && counter(copy, 'availableReplicas') >= wanted(copy),
  'DaemonSet.apps': (copy) =>
    isObserved(copy) &&
    counter(copy, 'updatedNumberScheduled') >= counter(copy, 'desiredNumberScheduled') &&
    counter(copy, 'numberAvailable') >= counter(copy, 'updatedNumberScheduled'),
  'Job.batch': (copy) => !holds(copy, 'Failed'),
  Pod: (copy) => valueAt(copy, 'status', 'phase') === 'Succeeded' || holds(copy, 'Ready'),
  Service: (copy) => valueAt(copy, 'spec', 'type') !== 'LoadBalancer' || hasAddress(copy),
  'Ingress.networking.k8s.io': hasAddress,
  PersistentVolumeClaim: (copy) => valueAt(copy, 'status', 'phase') === 'Bound',
  'PodDisruptionBudget.policy': (copy) => counter(copy, 'currentHealthy') >= counter(copy, 'desiredHealthy'),
};

/** A kind with no rule is healthy by being there. */
export function healthOf(copy: KubeObject): Health {
  const kind = groupKind(copy);
  return !Object.hasOwn(RULES, kind) || RULES[kind]?.(copy) ? 'Healthy' : 'Unhealthy';
}

/** A copy's status as its Work reports it. With the generation beside it, `observedGeneration` can be judged. */
export function reflectedStatus(copy: KubeObject): Record<string, unknown> | undefined {
  const status = valueAt(copy, 'status');
  return isRecord(status) ? { ...withoutNulls(status), generation: copy.metadata.generation } : undefined;
}

/** A status patch cannot store a null, so a status with one would never equal the stored one. Pods have them. */
function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutNulls(field)])) as T;
}
