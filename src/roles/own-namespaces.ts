import { PROXY_NAMESPACE } from '../api/add-on/keys.ts';
import { DEFAULT_NAMESPACE } from '../install/hub/names.ts';

/** Where the hub, the agent and the tunnel run. A policy that kept them from starting could not be taken back. */
export const OWN_NAMESPACES = [DEFAULT_NAMESPACE, PROXY_NAMESPACE];
