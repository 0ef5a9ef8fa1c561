import { TLSSocket } from 'node:tls';
import { unlessAborted, type Clock } from './clock.ts';
import type { ClusterConfig } from './config.ts';
import { dial, type ClientCertificate } from './dial.ts';
import type { HttpRequest, HttpResponse } from './exchange.ts';
import { Http1 } from './http1.ts';
import { Http2Session } from './http2-session.ts';

/** Watches and logs get connections of their own, so that they can never use up the streams of requests. */
export type Lane = 'request' | 'stream' | 'upgrade';

interface Pool {
  sessions: Http2Session[];
  growing?: Promise<void> | undefined;
}

/** The connections to one server that present one client certificate. */
export class Transport {
  readonly client: ClientCertificate;
  readonly #config: ClusterConfig;
  readonly #clock: Clock;
  readonly #http1: Http1;
  readonly #pools: Record<'request' | 'stream', Pool> = {
    request: { sessions: [] },
    stream: { sessions: [] },
  };
  #speaksHttp2: boolean;
  #closedWith: Error | undefined;

  constructor(config: ClusterConfig, client: ClientCertificate, clock: Clock) {
    this.client = client;
    this.#config = config;
    this.#clock = clock;
    this.#http1 = new Http1(config, client);
    this.#speaksHttp2 = config.server.startsWith('https:');
  }

  async send(request: HttpRequest, lane: Lane): Promise<HttpResponse> {
    while (this.#speaksHttp2 && lane !== 'upgrade') {
      if (this.#closedWith) throw this.#closedWith;
      const pool = this.#pools[lane];
      const session = pool.sessions.find((candidate) => candidate.hasRoom);
      if (session) return session.send(request);
      pool.growing ??= this.#grow(pool).finally(() => (pool.growing = undefined));
      await unlessAborted(pool.growing, request.signal);
    }
    return unlessAborted(this.#http1.send(request), request.signal);
  }

  /** Closes each connection once its requests have finished. */
  retire(): void {
    this.#http1.retire();
    for (const session of this.#sessions()) session.retire();
  }

  close(reason: Error): void {
    this.#closedWith = reason;
    this.#http1.close();
    for (const session of this.#sessions()) session.destroy(reason);
  }

  #sessions(): Http2Session[] {
    return [...this.#pools.request.sessions, ...this.#pools.stream.sessions];
  }

  async #grow(pool: Pool): Promise<void> {
    const socket = await dial(this.#config, this.client, ['h2', 'http/1.1']);
    this.#speaksHttp2 = socket instanceof TLSSocket && socket.alpnProtocol === 'h2';
    if (!this.#speaksHttp2 || this.#closedWith) {
      socket.destroy();
      return;
    }
    const session = new Http2Session(this.#config.server, socket, this.#clock);
    await session.ready;
    if (!this.#closedWith && session.hasRoom) {
      pool.sessions = [...pool.sessions.filter((other) => !other.isGone), session];
      return;
    }
    const error = Object.assign(new Error('the server takes no requests'), { code: 'ECONNRESET' });
    session.destroy(error);
    throw this.#closedWith ?? error;
  }
}
