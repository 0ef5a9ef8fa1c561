import type { PolicyRule, RoleRef, Subject } from 'kubernetes-types/rbac/v1.js';
import type { KubeObject, UntypedObject } from './object.ts';

export const RBAC = 'rbac.authorization.k8s.io';

type Metadata = KubeObject['metadata'];

export function userNamed(name: string): Subject {
  return { apiGroup: RBAC, kind: 'User', name };
}

export function groupNamed(name: string): Subject {
  return { apiGroup: RBAC, kind: 'Group', name };
}

/** A role and its binding, of one name. They hold in their namespace, or without one in the whole cluster. */
export function grant(metadata: Metadata, rules: PolicyRule[], ...subjects: Subject[]): UntypedObject[] {
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
    binding(metadata, { kind, name: metadata.name }, ...subjects),
  ];
}

/** A RoleBinding, or without a namespace a ClusterRoleBinding. */
export function binding(
  metadata: Metadata,
  role: Omit<RoleRef, 'apiGroup'>,
  ...subjects: Subject[]
): UntypedObject {
  const kind = metadata.namespace ? 'RoleBinding' : 'ClusterRoleBinding';
  return { apiVersion: `${RBAC}/v1`, kind, metadata, roleRef: { apiGroup: RBAC, ...role }, subjects };
}
