import { CLUSTER_PROXY } from '../../api/add-on/keys.ts';
import { SYSTEM_NAMESPACE } from '../../api/keys.ts';

// What the hub, the server and the agents call the objects through which they meet. All of these names are stored.

/** In the hub's own namespace, which the server cannot read. */
export const SIGNER = 'cluster-proxy-signer';

/** On the fleet API: the account with which the server asks who a caller is. */
export const FLEET_ACCOUNT = { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel-proxy' } as const;

export const SERVER = {
  name: CLUSTER_PROXY,
  component: 'proxy-server',
  userService: 'cluster-proxy-addon-user',
  pullSecret: 'cluster-proxy-image-pull',
} as const;

/** The server's Secrets by purpose, less the three that the configuration names. */
export const SECRETS = {
  'user-server': 'cluster-proxy-user-serving-cert',
  'server-ca': 'proxy-server-ca',
  'agent-signer': 'cluster-proxy-agent-signer',
  'fleet-access': 'cluster-proxy-fleet-access',
} as const;
export type Purpose = keyof typeof SECRETS | 'proxy-server' | 'agent-server' | 'proxy-client';

export const AGENT = {
  /** Its Deployment, ServiceAccount, Role and ConfigMap. */
  name: 'cluster-proxy-proxy-agent',
  component: 'proxy-agent',
  token: 'cluster-proxy-agent-token',
  /** The Work makes it empty, and the agent fills it. */
  identity: 'cluster-proxy-agent-identity',
  healthPort: 8093,
} as const;
