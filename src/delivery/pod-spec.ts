import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { valueAt } from '../kube/json.ts';
import { groupKind, type Kind, type KubeObject } from '../kube/object.ts';

const IN_TEMPLATE = ['spec', 'template', 'spec'];
const PATHS = new Map([
  ['Pod', ['spec']],
  ['ReplicationController', IN_TEMPLATE],
  ['Deployment.apps', IN_TEMPLATE],
  ['ReplicaSet.apps', IN_TEMPLATE],
  ['StatefulSet.apps', IN_TEMPLATE],
  ['DaemonSet.apps', IN_TEMPLATE],
  ['Job.batch', IN_TEMPLATE],
  ['CronJob.batch', ['spec', 'jobTemplate', ...IN_TEMPLATE]],
]);

export function runsPods(kind: Kind<KubeObject>): boolean {
  return PATHS.has(groupKind(kind));
}

/** The spec of the pods that a built-in workload runs. */
export function podSpecOf(object: KubeObject): PodSpec | undefined {
  const path = PATHS.get(groupKind(object));
  return path && (valueAt(object, ...path) as PodSpec | undefined);
}
