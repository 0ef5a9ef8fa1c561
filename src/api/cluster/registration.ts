import { SYSTEM_NAMESPACE } from '../keys.ts';

// The names by which pull members and the fleet API know each other. All of them are stored.

export const AGENT_USER_PREFIX = 'fleetkeel:agent:';
/** Kubernetes calls the bearer of a bootstrap token this, followed by the token's id. */
export const TOKEN_USER_PREFIX = 'system:bootstrap:';
export const TOKEN_GROUP = 'system:bootstrappers:fleetkeel';
export const TOKEN_NAMESPACE = 'kube-system';
export const TOKEN_SECRET_TYPE = 'bootstrap.kubernetes.io/token';

/** An agent or a token has one signing request at a time, named by this and its member's name or its id. */
export const REQUEST_PREFIXES = { agent: 'fleetkeel-agent-', token: 'fleetkeel-token-' } as const;
export const CLIENT_SIGNER = 'kubernetes.io/kube-apiserver-client';

/** The Lease that an agent renews, beside its Works. */
export const AGENT_LEASE = 'fleetkeel-agent';

/** Anyone may read this ConfigMap, which holds the fleet API's address and CA. */
export const CLUSTER_INFO = { namespace: 'kube-public', name: 'cluster-info' } as const;
export const AGENT_IMAGE_RECORD = { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel-agent' } as const;

export function agentUser(member: string, registration: string): string {
  return `${AGENT_USER_PREFIX}${member}:${registration}`;
}

export function parseAgentUser(user: string): { member: string; registration: string } | undefined {
  if (!user.startsWith(AGENT_USER_PREFIX)) return undefined;
  const [, member, registration] = /^([^:]+):([^:]+)$/.exec(user.slice(AGENT_USER_PREFIX.length)) ?? [];
  return member && registration ? { member, registration } : undefined;
}
