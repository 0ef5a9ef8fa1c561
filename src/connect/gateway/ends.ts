import type { ClusterConfig } from '../../kube/config.ts';
import type { KeyPair } from '../../pki/certificates.ts';
import type { Dial, Open } from '../tunnel/dialling.ts';

// The HTTPS way in: the user server, beside the tunnel's server, and the agent's side of it on the member.

export interface UserServerOptions {
  host: string;
  port: number;
  dial: Dial;
}

export interface UserServer {
  /** For new connections. Until the first call, it accepts none. */
  setCertificate(pair: KeyPair): void;
  /** The fleet API, which says who a caller is and what they may. It is called again when the token is renewed. */
  setFleet(config: ClusterConfig): void;
}

/** Without a port, all of the Service's. */
export interface ExposedService {
  namespace: string;
  service: string;
  port?: string | undefined;
  protocol?: 'http' | 'https' | undefined;
}

export interface TargetOptions {
  /** The member's API server, as the agent's ServiceAccount. */
  config: ClusterConfig;
  /** Asked on each use, so that a change needs no restart. */
  exposed: () => ExposedService[];
  /** CAs by which Services' certificates are checked, beside the cluster's own and the system's. */
  serviceAuthorities: () => string | undefined;
  /** A Unix socket that takes HTTP CONNECT, for a process that has no route to cluster IPs. */
  egressSocket: string | undefined;
}

export interface Targets {
  open: Open;
  probe: (signal: AbortSignal) => Promise<void>;
}

/** On the fleet API, for every user to read: the user server's URL under `server`, and its CAs under `ca.crt`. */
export const PUBLISHED_ADDRESS = { namespace: 'kube-public', name: 'fleetkeel-proxy' } as const;
