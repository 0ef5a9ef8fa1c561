import type { KubeObject } from '../../kube/object.ts';

export function proxyFleetGrants(): KubeObject[] {
  return [];
}
