import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../kube/errors.ts';
import type { Scope } from '../../runtime/scope.ts';
import { DialError, HTTP_STATUS } from '../tunnel/dialling.ts';
import { Refusal, refuse } from './refusal.ts';

/** One request and its answer, whether or not it asks for an upgrade. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Aborts if the caller goes before the answer is whole. */
  signal: AbortSignal;
  upgrade?: Upgrade | undefined;
}

export interface Upgrade {
  protocol: string;
  /** Takes the connection over, with whatever the caller has sent behind the request. Until then, none of it is read. */
  accept(): Duplex;
}

type Handler = (exchange: Exchange) => Promise<void>;

// Others, such as h2c, would carry further requests that nobody has checked.
const UPGRADES = /^(websocket|spdy\/3\.1)$/i;

/** Gives a server's requests to a handler, and answers for one that throws. A graceful stop waits for them. */
export function serveExchanges(scope: Scope, server: Server, handle: Handler): void {
  function start(request: IncomingMessage, response: ServerResponse, upgrade?: Upgrade): void {
    const gone = new AbortController();
    const closed = new Promise<void>((resolve) => {
      // The answer to a pipelined request has no connection yet, and would never hear that it closed.
      const { socket } = request;
      const finish = (): void => {
        socket.off('close', finish);
        if (!response.writableFinished) gone.abort();
        resolve();
      };
      socket.on('close', finish);
      response.on('close', finish);
    });
    if (scope.signal.aborted) response.shouldKeepAlive = false;
    const exchange = { request, response, signal: gone.signal, upgrade };
    scope.track(run(exchange).then(() => closed));
  }

  async function run(exchange: Exchange): Promise<void> {
    try {
      checkUpgrade(exchange);
      await handle(exchange);
    } catch (error) {
      if (exchange.signal.aborted || exchange.response.headersSent) exchange.response.destroy();
      else refuse(exchange.response, asRefusal(error));
    }
  }

  function asRefusal(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (error instanceof DialError) return new Refusal(HTTP_STATUS[error.code], error.message);
    scope.services.log.warn(`Cannot proxy a request: ${messageOf(error)}`);
    return new Refusal(500, 'The proxy failed; see its log');
  }

  server.on('request', start);
  server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    const drop = (): void => void socket.destroy();
    socket.on('error', drop).on('end', drop);
    const response = new ServerResponse(request);
    try {
      response.assignSocket(socket);
    } catch {
      // It was pipelined behind a request whose answer is still being written.
      return drop();
    }
    // Any answer but a 101 ends the connection, so what follows a refused upgrade reaches nobody.
    response.shouldKeepAlive = false;
    response.on('finish', () => socket.end(drop));
    socket.on('drain', () => response.emit('drain'));
    function accept(): Duplex {
      if (head.length > 0) socket.unshift(head);
      return socket.off('end', drop);
    }
    start(request, response, { protocol: request.headers.upgrade ?? '', accept });
  });
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length'] ?? 0) > 0;
}

function checkUpgrade({ request, upgrade }: Exchange): void {
  if (!upgrade) return;
  if (!UPGRADES.test(upgrade.protocol)) {
    throw new Refusal(400, 'A connection can be upgraded only to WebSocket or SPDY/3.1');
  }
  if (hasBody(request)) throw new Refusal(400, 'A request for an upgrade cannot have a body');
}
