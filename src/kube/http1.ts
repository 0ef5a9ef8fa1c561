import { Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { onAbort } from './clock.ts';
import { dial, type Route } from './dial.ts';
import type { HttpRequest, HttpResponse } from './exchange.ts';

/** HTTP/1.1, for servers and proxies that speak nothing newer, and for upgrades, which HTTP/2 lacks. */
export class Http1 {
  readonly #host: string;
  readonly #agent = new Agent({ keepAlive: true, timeout: 30_000 });
  readonly #stopListening: () => void;

  constructor(route: Route) {
    this.#host = new URL(route.config.server).host;
    const createConnection = (
      _options: unknown,
      deliver: (error: unknown, socket?: Duplex) => void,
    ): void => {
      dial(route, ['http/1.1']).then((socket) => deliver(null, socket), deliver);
    };
    Object.assign(this.#agent, { createConnection });
    this.#stopListening = onAbort(route.signal, () => this.#agent.destroy());
  }

  /** After a 101, the response's body is the connection itself, and can be written to. */
  send({ method, path, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      // Without a length, Node sends the body of a DELETE with no framing at all.
      const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
      const allHeaders = { host: this.#host, ...length, ...headers };
      httpRequest({ agent: this.#agent, method, path, headers: allHeaders, signal })
        .on('error', reject)
        .on('response', (response: IncomingMessage) => {
          resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response });
        })
        .on('upgrade', (response, socket, head) => {
          if (head.length > 0) socket.unshift(head);
          resolve({ status: 101, headers: response.headers, body: socket });
        })
        .end(body);
    });
  }

  /** Lets requests under way finish, and keeps no connection after them. */
  retire(): void {
    this.#stopListening();
    this.#agent.maxFreeSockets = 0;
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}
