import type { Duplex } from 'node:stream';

/** Where on a member a connection is to go. The agent decides whether it may. */
export type Target =
  /** The bytes go to the member's API server as they are, so TLS and credentials are end to end. */
  | { type: 'api-server' }
  /** A Service, by its name or its cluster IP. */
  | { type: 'address'; host: string; port: number }
  /** The agent's own HTTP server, which acts for a user whom the hub has authenticated. */
  | { type: 'gateway' };

export const DIAL_FAILURES = [
  'UnknownMember',
  'Offline',
  'NotExposed',
  'Unreachable',
  'Timeout',
  'Overloaded',
] as const;
export type DialFailure = (typeof DIAL_FAILURES)[number];

export const HTTP_STATUS: Record<DialFailure, number> = {
  UnknownMember: 404,
  Offline: 503,
  NotExposed: 403,
  Unreachable: 502,
  Timeout: 504,
  Overloaded: 429,
};

/** Why there is no connection. It crosses the tunnel whole, and its message is for the client to read. */
export class DialError extends Error {
  override readonly name = 'DialError';
  readonly code: DialFailure;

  constructor(code: DialFailure, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** On the server. It throws `DialError`, and has a deadline of its own. The signal cancels only the dial. */
export type Dial = (member: string, target: Target, signal?: AbortSignal) => Promise<Duplex>;

/** On the agent. It throws `DialError`. The signal aborts when the dial is cancelled or out of time. */
export type Open = (target: Target, signal: AbortSignal) => Promise<Duplex>;
