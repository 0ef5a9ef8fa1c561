import type { PolicyRule, Subject } from 'kubernetes-types/rbac/v1.js';
import type { ObjectName, UntypedObject } from '../../kube/object.ts';

const RBAC = 'rbac.authorization.k8s.io';

/** A role and its binding, of one name. */
export function grant(
  kind: 'Role' | 'ClusterRole',
  metadata: ObjectName,
  subject: Subject,
  rules: PolicyRule[],
): UntypedObject[] {
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
    binding(kind, metadata.name, metadata, subject),
  ];
}

export function binding(
  kind: 'Role' | 'ClusterRole',
  role: string,
  metadata: ObjectName,
  subject: Subject,
): UntypedObject {
  const roleRef = { apiGroup: RBAC, kind, name: role };
  return { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef, subjects: [subject] };
}
