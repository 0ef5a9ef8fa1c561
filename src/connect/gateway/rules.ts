import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import type { ExposedService } from './ends.ts';

const REVIEW_ACCESS = {
  apiGroups: ['authorization.k8s.io'],
  resources: ['subjectaccessreviews'],
  verbs: ['create'],
};

/** On the fleet API. The user server also needs the Role `extension-apiserver-authentication-reader` in kube-system. */
export const USER_SERVER_RULES: PolicyRule[] = [
  { apiGroups: ['authentication.k8s.io'], resources: ['tokenreviews'], verbs: ['create'] },
  REVIEW_ACCESS,
];

/** On the member. RBAC cannot confine impersonation to a prefix, so the agent itself does. */
export function agentRules(exposed: ExposedService[]): PolicyRule[] {
  const resourceNames = [...new Set(exposed.map(({ service }) => service))].toSorted();
  return [
    { apiGroups: [''], resources: ['users', 'groups', 'serviceaccounts'], verbs: ['impersonate'] },
    // For `uids` and `userextras/<key>`: RBAC has no wildcard for the key alone.
    { apiGroups: ['authentication.k8s.io'], resources: ['*'], verbs: ['impersonate'] },
    REVIEW_ACCESS,
    // A rule with no names would cover every Service.
    ...(resourceNames.length > 0
      ? [{ apiGroups: [''], resources: ['services'], resourceNames, verbs: ['get'] }]
      : []),
  ];
}
