import type { KeyPair } from '../../pki/certificates.ts';
import type { Dial, Open } from './dialling.ts';

// What the tunnel's two ends need and offer. Neither knows of Kubernetes: their roles keep them supplied.

/** Who may have a tunnel. */
export interface Members {
  names(): Iterable<string>;
  /** The id that the member's certificate must carry. Undefined for a name that is no member. */
  idOf(member: string): string | undefined;
  /** Whether another replica reaches the member, so that its agent is worth waiting for. */
  isExpected(member: string): boolean;
  /** Asks no server, so that a stranger's guess costs next to nothing. */
  isTokenOf(member: string, token: string): boolean;
  /** Spends the member's token on a key, and gives the member's id. Throws `Refused` if the token is no good. */
  redeem(member: string, token: string, keyHash: string): Promise<string>;
}

/** The server has answered, and does not accept this token or certificate. Trying the same again is no use. */
export class Refused extends Error {
  override readonly name = 'Refused';
}

export const WRONG_TOKEN = "That is not the member's token, or there is no such member";

/** What a port presents, and the CAs of those whom it accepts. */
export interface PortCredentials extends KeyPair {
  trusted: string;
}

export interface ServerCredentials {
  agents: PortCredentials;
  clients: PortCredentials;
  /** The CA that signs agents' certificates. */
  signer: KeyPair;
}

export interface ServerOptions {
  /** Tells this replica from the others. */
  id: string;
  host: string;
  agentPort: number;
  /** For HTTP CONNECT and gRPC. */
  clientPort: number;
  /** Unix sockets that serve both for one member. */
  sockets: { member: string; path: string }[];
  members: Members;
  /** Called when `reachable` would give another answer. */
  onChange: () => void;
}

export interface TunnelServer {
  dial: Dial;
  /** For new connections. Until the first call, it accepts none. Throws, and keeps the last, if they are unusable. */
  setCredentials(credentials: ServerCredentials): void;
  /** The ids of the running replicas, to each of which every agent is to connect. */
  setReplicas(ids: string[]): void;
  /** Ends a member's tunnels and their streams if `idOf` no longer agrees with its certificate. */
  review(member: string): void;
  /** The members whose API server has answered a request through the tunnel within the last 15 s. */
  reachable(): string[];
}

/** Where agents find the server. */
export interface Entrypoint {
  /** `https://host:port`. */
  server: string;
  ca: string;
}

export interface AgentOptions {
  /** Asked before each new connection. Undefined while the agent has no certificate. */
  credentials: () => { entrypoint: Entrypoint; identity: KeyPair } | undefined;
  open: Open;
  /** Makes a request of the member's API server, and throws if that fails. */
  probe: (signal: AbortSignal) => Promise<void>;
  /** The server does not accept this certificate. */
  onRefused: (identity: KeyPair, reason: string) => void;
}

export interface TunnelAgent {
  /** Why it has no tunnel, or undefined if it has one. */
  problem(): string | undefined;
  /** `credentials` has another answer. It connects anew if it must, and lets open streams finish. */
  refresh(): void;
}
