import { TLSSocket } from 'node:tls';
import { unlessAborted } from './clock.ts';
import { dial, type Route } from './dial.ts';
import { NOT_PROCESSED, type HttpRequest, type HttpResponse } from './exchange.ts';
import { Http1 } from './http1.ts';
import { Http2Session } from './http2-session.ts';

/** Watches and logs get connections of their own, so that they can never use up the streams of requests. */
export type Lane = 'request' | 'stream' | 'upgrade';

interface Pool {
  sessions: Http2Session[];
  growing?: Promise<void> | undefined;
}

/** The connections to one server that present one client certificate. They end when the route's signal aborts. */
export class Transport {
  readonly route: Route;
  readonly #http1: Http1;
  readonly #pools: Record<'request' | 'stream', Pool> = {
    request: { sessions: [] },
    stream: { sessions: [] },
  };
  #speaksHttp2: boolean;
  #isRetired = false;

  constructor(route: Route) {
    this.route = route;
    this.#http1 = new Http1(route);
    this.#speaksHttp2 = route.config.server.startsWith('https:');
  }

  async send(request: HttpRequest, lane: Lane): Promise<HttpResponse> {
    if (!this.#speaksHttp2 || lane === 'upgrade') {
      return unlessAborted(this.#http1.send(request), request.signal);
    }
    if (this.#isRetired) throw Object.assign(new Error('the certificate changed'), { code: NOT_PROCESSED });
    const pool = this.#pools[lane];
    const session = pool.sessions.find((candidate) => candidate.hasRoom);
    if (session) return session.send(request);
    pool.growing ??= this.#grow(pool).finally(() => (pool.growing = undefined));
    await unlessAborted(pool.growing, request.signal);
    return this.send(request, lane);
  }

  /** Closes each connection once its requests have finished. */
  retire(): void {
    this.#isRetired = true;
    this.#http1.retire();
    for (const session of Object.values(this.#pools).flatMap((pool) => pool.sessions)) session.retire();
  }

  async #grow(pool: Pool): Promise<void> {
    const socket = await dial(this.route, ['h2', 'http/1.1']);
    this.#speaksHttp2 = socket instanceof TLSSocket && socket.alpnProtocol === 'h2';
    if (!this.#speaksHttp2) {
      socket.destroy();
      return;
    }
    const session = new Http2Session(socket, this.route);
    await session.ready;
    if (!session.hasRoom) {
      session.retire();
      throw Object.assign(new Error('the server takes no requests'), { code: 'ECONNRESET' });
    }
    if (this.#isRetired) session.retire();
    else pool.sessions = [...pool.sessions.filter((other) => !other.isGone), session];
  }
}
