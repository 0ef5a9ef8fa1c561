import { connect, constants, type ClientHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { onAbort, type Clock } from './clock.ts';
import type { Route } from './dial.ts';
import { NOT_PROCESSED, type HttpRequest, type HttpResponse } from './exchange.ts';

// The API server closes a watch that falls behind, and the default 64 KiB window makes one fall behind.
const STREAM_WINDOW = 4 * 1024 * 1024;
const CONNECTION_WINDOW = 16 * 1024 * 1024;
const MOST_STREAMS = 100;
const PING_EVERY_MS = 15_000;
const PING_LIMIT_MS = 10_000;

/** One HTTP/2 connection. It notices a dead peer by PING, and while idle lets the process exit. */
export class Http2Session {
  /** Settles once the server has said how many streams it allows. */
  readonly ready: Promise<void>;
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  readonly #clock: Clock;
  #streams = 0;
  #isRetired = false;
  #lastAcceptedStream = Infinity;
  #failure: Error | undefined;
  #cancelTimer: () => void;

  constructor(socket: Socket, { config, clock, signal }: Route) {
    this.#socket = socket;
    this.#clock = clock;
    this.#session = connect(config.server, {
      createConnection: () => withoutHandle(socket),
      settings: { initialWindowSize: STREAM_WINDOW, enablePush: false },
      maxSessionMemory: 128,
    });
    // Node answers a GOAWAY by calling `close`, and will not ping after that. With the closing put off until
    // the session is idle, a slow request can still be told from a dead peer.
    this.#session.close = () => this.retire();
    socket.on('error', (error) => this.#destroy(error)).on('close', () => this.#destroy(this.#lost()));
    this.#cancelTimer = this.#expectAnswer();
    const stopListening = onAbort(signal, () => this.#destroy(signal.reason as Error));
    this.ready = new Promise((resolve, reject) => {
      this.#session
        .on('error', (error: Error) => (this.#failure ??= error))
        .on('goaway', (_code: number, lastStream: number) => (this.#lastAcceptedStream = lastStream))
        .once('remoteSettings', () => {
          this.#session.setLocalWindowSize(CONNECTION_WINDOW);
          this.#socket.unref();
          this.#pingLater();
          resolve();
        })
        .once('close', () => {
          this.#cancelTimer();
          stopListening();
          socket.destroy();
          reject(this.#lost());
        });
    });
  }

  get isGone(): boolean {
    return this.#session.destroyed;
  }

  /** A request past the server's stream limit would wait without any error, so it must go elsewhere. */
  get hasRoom(): boolean {
    if (this.#isRetired || this.#session.destroyed) return false;
    return (
      this.#streams < Math.min(this.#session.remoteSettings.maxConcurrentStreams ?? Infinity, MOST_STREAMS)
    );
  }

  send({ method, path, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.#session.request(
        { ':method': method, ':path': path, ...headers },
        { endStream: body === undefined },
      );
      if (this.#streams++ === 0) this.#socket.ref();
      const stopListening = onAbort(signal, () => {
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy(signal.reason as Error);
      });
      const fail = (error: Error): void => {
        const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
        const unseen = refused || (stream.id ?? Infinity) > this.#lastAcceptedStream;
        reject(
          unseen ? Object.assign(new Error(error.message, { cause: error }), { code: NOT_PROCESSED }) : error,
        );
      };
      let answered = false;
      stream
        .on('error', fail)
        .once('response', (answer) => {
          answered = true;
          const wasCancelled = (): boolean => Boolean(stream.rstCode);
          resolve({ status: answer[':status'] ?? 0, headers: answer, body: stream, wasCancelled });
        })
        .once('close', () => {
          stopListening();
          if (--this.#streams === 0) this.#socket.unref();
          this.#closeIfDone();
          if (!answered) fail(this.#lost());
        });
      if (body !== undefined) stream.end(body);
    });
  }

  /** Takes no more requests, and closes after those under way. */
  retire(): void {
    this.#isRetired = true;
    this.#closeIfDone();
  }

  #closeIfDone(): void {
    // Nothing is left to deliver, and a graceful close would wait for a peer that may be dead.
    if (this.#isRetired && this.#streams === 0) this.#destroy();
  }

  #destroy(error?: Error): void {
    this.#failure ??= error;
    this.#session.destroy(error);
    // The session would otherwise wait to flush its goodbye to a peer that may never read it.
    this.#socket.destroy();
  }

  #lost(): Error {
    return this.#failure ?? Object.assign(new Error('the connection was closed'), { code: 'ECONNRESET' });
  }

  #pingLater(): void {
    this.#cancelTimer();
    const ping = (): void => {
      if (this.#session.destroyed) return;
      this.#cancelTimer = this.#expectAnswer();
      this.#session.ping((error) => {
        if (!error) this.#pingLater();
      });
    };
    this.#cancelTimer = this.#clock.after(PING_EVERY_MS, ping, { background: true });
  }

  #expectAnswer(): () => void {
    const giveUp = (): void =>
      this.#destroy(Object.assign(new Error('the server stopped answering'), { code: 'ETIMEDOUT' }));
    return this.#clock.after(PING_LIMIT_MS, giveUp, { background: true });
  }
}

/**
 * Carries a socket's bytes and nothing else. Given the socket itself, Node drives its native handle, and if a
 * write is what meets a reset, it drops the error and stops reading: every call then hangs until the next PING.
 */
function withoutHandle(socket: Socket): Duplex {
  const bytes = new Duplex({
    read: () => void socket.resume(),
    // A failed write is reported by the socket's own error event.
    writev: (chunks, done) =>
      void socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done()),
  });
  socket.on('data', (chunk) => bytes.push(chunk) || socket.pause());
  return bytes;
}
