import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import {
  AGENT_IMAGE_RECORD,
  AGENT_LEASE,
  CLIENT_SIGNER,
  CLUSTER_INFO,
  TOKEN_GROUP,
  TOKEN_NAMESPACE,
} from '../../api/cluster/registration.ts';
import { HUB_USER, SYSTEM_NAMESPACE } from '../../api/keys.ts';
import { FLEET_ID_RECORD } from '../../delivery/fleet-id.ts';
import { ClusterRole } from '../../kube/kinds.ts';
import { typeMeta, type UntypedObject } from '../../kube/object.ts';
import { grant, groupNamed, RBAC, userNamed } from '../../kube/rbac.ts';

export const REQUESTS = { apiGroups: ['certificates.k8s.io'], resources: ['certificatesigningrequests'] };
/** Each agent is bound to this in its own namespace alone. */
export const AGENT_ROLE = 'fleetkeel:agent';

// Admission policies narrow these further: see install/registration-policies.ts.

const LEASES = { apiGroups: ['coordination.k8s.io'], resources: ['leases'] };
const AGENT_RULES: PolicyRule[] = [
  { apiGroups: ['work.karmada.io'], resources: ['works'], verbs: ['get', 'list', 'watch', 'patch'] },
  { apiGroups: ['work.karmada.io'], resources: ['works/status'], verbs: ['patch'] },
  { ...LEASES, verbs: ['create'] },
  { ...LEASES, resourceNames: [AGENT_LEASE], verbs: ['get', 'patch'] },
];

const HUB_RULES: PolicyRule[] = [
  { ...REQUESTS, resources: ['certificatesigningrequests/approval'], verbs: ['update'] },
  { ...REQUESTS, resources: ['signers'], resourceNames: [CLIENT_SIGNER], verbs: ['approve'] },
  // It can grant only what it has.
  { ...REQUESTS, verbs: ['create', 'delete'] },
  { apiGroups: [RBAC], resources: ['clusterroles'], resourceNames: [AGENT_ROLE], verbs: ['bind'] },
  {
    apiGroups: [RBAC],
    resources: ['clusterroles', 'clusterrolebindings', 'rolebindings'],
    verbs: ['create', 'patch', 'delete'],
  },
];

/** What the fleet API needs so that clusters can register, whichever they are. */
export function registrationGrants(): UntypedObject[] {
  const [hub, tokens] = [userNamed(HUB_USER), groupNamed(TOKEN_GROUP)];
  const everyone = ['system:authenticated', 'system:unauthenticated'].map(groupNamed);
  const spendTokens = [{ apiGroups: [''], resources: ['secrets'], verbs: ['patch'] }];
  return [
    { ...typeMeta(ClusterRole), metadata: { name: AGENT_ROLE }, rules: AGENT_RULES },
    ...grant({ name: 'fleetkeel:registrar' }, HUB_RULES, hub),
    ...grant({ namespace: TOKEN_NAMESPACE, name: 'fleetkeel:registrar' }, spendTokens, hub),
    ...grant({ name: 'fleetkeel:token' }, [{ ...REQUESTS, verbs: ['create', 'get', 'delete'] }], tokens),
    ...grant(
      { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel:token' },
      reading(FLEET_ID_RECORD, AGENT_IMAGE_RECORD),
      tokens,
    ),
    ...grant(
      { namespace: CLUSTER_INFO.namespace, name: 'fleetkeel:discovery' },
      reading(CLUSTER_INFO),
      ...everyone,
    ),
  ];
}

function reading(...configMaps: { name: string }[]): PolicyRule[] {
  const resourceNames = configMaps.map(({ name }) => name);
  return [{ apiGroups: [''], resources: ['configmaps'], resourceNames, verbs: ['get'] }];
}
