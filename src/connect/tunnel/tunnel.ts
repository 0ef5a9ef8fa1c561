import { connect, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { onAbort, type Clock } from '../../kube/clock.ts';
import type { Backlog } from './backlog.ts';
import type { AgentIdentity } from './credentials.ts';
import type { Target } from './dialling.ts';
import { Link, SESSION_OPTIONS } from './link.ts';
import { failureOfHeaders, headersOfTarget } from './messages.ts';
import { resetStream, type TunnelStream } from './stream.ts';

const ACKNOWLEDGEMENT_LIMIT_MS = 2000;
const PROBE_LIMIT_MS = 6000;
const RESET_LIMIT_MS = 10_000;

/** An agent, as its certificate shows it. */
export interface Peer extends AgentIdentity {
  /** In DER. */
  certificate: Buffer;
  expiresAt: number;
}

/** The server's end of the connection to one agent. The agent has dialled, but it is the server that asks. */
export class Tunnel {
  readonly peer: Peer;
  readonly link: Link;
  /** The agent would rather have no new streams. */
  isDraining = false;
  /** The agent has left a dial unanswered, or has failed its last probe. */
  isSuspect = false;
  /** Its certificate is no longer good, so it only finishes its streams. */
  isRetired = false;
  readonly #session: ClientHttp2Session;
  readonly #clock: Clock;

  constructor(socket: Socket, peer: Peer, backlog: Backlog, clock: Clock) {
    this.peer = peer;
    this.#clock = clock;
    this.#session = connect('http://agent', { ...SESSION_OPTIONS, createConnection: () => socket });
    this.link = new Link(socket, this.#session, backlog, clock);
    this.link.control(this.#session.request({ ':method': 'POST', ':path': '/control' }), (notice) => {
      if (notice.stopping || notice.retired) this.isDraining = true;
    });
  }

  retire(): void {
    if (this.isRetired) return;
    this.isRetired = true;
    this.link.tell({ retired: true });
    this.link.closeWhenIdle();
  }

  /**
   * Throws the agent's `DialError`. Gives undefined if the signal aborts, if the tunnel fails, or if the agent
   * stays silent while there is an alternative.
   */
  dial(
    target: Target,
    signal: AbortSignal,
    hasAlternative: () => boolean,
  ): Promise<TunnelStream | undefined> {
    const stream = this.#session.request(headersOfTarget(target));
    const connection = this.link.carry(stream, () => this.#askForReset(stream));
    return new Promise((resolve, reject) => {
      const onSilence = (): void => {
        this.isSuspect = true;
        if (hasAlternative()) giveUp();
        else cancelTimer = this.#clock.after(ACKNOWLEDGEMENT_LIMIT_MS, onSilence);
      };
      let cancelTimer = this.#clock.after(ACKNOWLEDGEMENT_LIMIT_MS, onSilence);
      const unlink = onAbort(signal, () => connection.destroy());
      function stopWaiting(): void {
        cancelTimer();
        unlink();
        connection.off('close', giveUp);
      }
      function giveUp(): void {
        stopWaiting();
        connection.destroy();
        resolve(undefined);
      }
      connection.once('close', giveUp);
      // The agent acknowledges at once, so a slow target is not taken for a silent agent.
      stream.once('headers', () => cancelTimer());
      stream.once('response', (headers) => {
        stopWaiting();
        if (headers[':status'] === 200) return resolve(connection);
        connection.destroy();
        reject(failureOfHeaders(headers));
      });
    });
  }

  /** Has the agent make a request of its API server. Gives what went wrong, or undefined. */
  async probe(): Promise<string | undefined> {
    if (!this.link.isOpen) return 'the tunnel has closed';
    const problem = await this.#outcomeOf(this.#session.request({ ':path': '/probe' }));
    this.isSuspect = problem !== undefined;
    return problem;
  }

  /**
   * An HTTP/2 server, as the agent is, ends its session after 1,000 quick resets, and before Node 22 no option
   * changes that. A client takes any number.
   */
  #askForReset(stream: ClientHttp2Stream): void {
    if (stream.id === undefined || stream.closed || stream.destroyed) return resetStream(stream);
    this.link.tell({ abort: stream.id });
    stream.once(
      'close',
      this.#clock.after(RESET_LIMIT_MS, () => resetStream(stream)),
    );
  }

  #outcomeOf(probe: ClientHttp2Stream): Promise<string | undefined> {
    return new Promise((resolve) => {
      const cancelTimer = this.#clock.after(PROBE_LIMIT_MS, () => probe.destroy(new Error('Out of time')));
      probe.on('response', (headers) => {
        resolve(headers[':status'] === 200 ? undefined : failureOfHeaders(headers).message);
      });
      probe.on('error', () => probe.destroy());
      probe.on('close', () => {
        cancelTimer();
        resolve('the agent did not answer');
      });
      probe.resume();
    });
  }
}
