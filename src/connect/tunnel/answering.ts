import {
  performServerHandshake,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import type { Socket } from 'node:net';
import { unlessAborted, type Clock } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Backlog } from './backlog.ts';
import { DialError } from './dialling.ts';
import type { AgentOptions } from './ends.ts';
import { Link, SESSION_OPTIONS } from './link.ts';
import { headersOfFailure, targetOfHeaders, type Notice } from './messages.ts';
import { readingAlways } from './reading-always.ts';
import { abort, splice } from './splice.ts';
import { resetStream } from './stream.ts';

// Both are shorter than the server's limits, so that it hears the reason.
const OPEN_LIMIT_MS = 8000;
const PROBE_LIMIT_MS = 5000;

export interface Answering extends Pick<AgentOptions, 'open' | 'probe'> {
  backlog: Backlog;
  clock: Clock;
  onNotice: (notice: Notice) => void;
  /** Keeps a graceful stop waiting while a target still has data to take. */
  track: (work: Promise<void>) => void;
}

/** The agent's end of one tunnel: it serves HTTP/2 on the connection that it has dialled. */
export function answerOn(socket: Socket, context: Answering): Link {
  const { backlog, clock } = context;
  const session = performServerHandshake(readingAlways(socket), SESSION_OPTIONS);
  const link = new Link(socket, session, backlog, clock);
  const streams = new Map<number | undefined, ServerHttp2Stream>();

  function hear(notice: Notice): void {
    if (notice.abort === undefined) return context.onNotice(notice);
    const stream = streams.get(notice.abort);
    if (stream) resetStream(stream);
  }

  /** Runs the work until it is out of time or the server has given up. */
  async function within<T>(
    limitMs: number,
    stream: ServerHttp2Stream,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const deadline = new AbortController();
    const expire = (): void =>
      deadline.abort(
        new DialError('Timeout', `The target did not answer the agent within ${limitMs / 1000} s`),
      );
    const cancelTimer = clock.after(limitMs, expire);
    stream.once('close', expire);
    try {
      return await unlessAborted(work(deadline.signal), deadline.signal);
    } finally {
      cancelTimer();
      stream.off('close', expire);
    }
  }

  async function answerDial(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    const target = targetOfHeaders(headers);
    if (!target) throw new DialError('NotExposed', 'The agent does not know this kind of target');
    if (backlog.exceeds('refuse')) {
      throw new DialError(
        'Overloaded',
        "The member's services have left too much data unread. Try again later",
      );
    }
    const connection = link.carry(stream);
    stream.additionalHeaders({ ':status': 102 });
    const opened = await within(OPEN_LIMIT_MS, stream, async (signal) => {
      const outer = await context.open(target, signal);
      if (signal.aborted) abort(outer);
      return outer;
    });
    if (!respond(stream, { ':status': 200 }, false)) return abort(opened);
    splice(connection, opened);
    if (!opened.destroyed) context.track(new Promise((resolve) => opened.once('close', () => resolve())));
  }

  async function answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    if (headers[':path'] === '/control') {
      if (respond(stream, { ':status': 200 }, false)) link.control(stream, hear);
    } else if (headers[':path'] === '/probe') {
      await within(PROBE_LIMIT_MS, stream, context.probe);
      respond(stream, { ':status': 200 }, true);
    } else await answerDial(stream, headers);
  }

  session.on('stream', (stream, headers) => {
    stream.on('error', () => stream.destroy());
    if (stream.closed || stream.destroyed) return;
    const { id } = stream;
    streams.set(
      id,
      stream.once('close', () => streams.delete(id)),
    );
    answer(stream, headers).catch((error: unknown) => {
      const failure = error instanceof DialError ? error : new DialError('Unreachable', messageOf(error));
      respond(stream, headersOfFailure(failure), true);
    });
  });
  return link;
}

/** False if the server has given up meanwhile. */
function respond(stream: ServerHttp2Stream, headers: OutgoingHttpHeaders, endStream: boolean): boolean {
  if (stream.closed || stream.destroyed || stream.headersSent) return false;
  stream.respond(headers, { endStream });
  return true;
}
