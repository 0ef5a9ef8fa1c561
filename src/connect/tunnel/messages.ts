import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { z } from 'zod';
import { DIAL_FAILURES, DialError, HTTP_STATUS, type Target } from './dialling.ts';

// What agents and servers say to each other. docs/tunnel-protocol.md describes it.

export const PROTOCOL = 'fleetkeel-tunnel/1';
export const LONGEST_MESSAGE = 16 * 1024;

const HOST = /^[\w.:-]{1,253}$/;
const LONGEST_REASON = 500;

const replicas = z.array(z.string().max(253)).max(128);

/** The agent's first line. */
export const Request = z.discriminatedUnion('type', [
  z.object({ type: z.literal('tunnel'), connectedTo: replicas }),
  z.object({ type: z.literal('enrol'), member: z.string(), token: z.string(), request: z.string() }),
  z.object({ type: z.literal('renew'), request: z.string() }),
]);
export type Request = z.infer<typeof Request>;

/** The server's first line. HTTP/2 follows `accepted`; after any other the connection closes. */
export const Answer = z.discriminatedUnion('type', [
  z.object({ type: z.literal('accepted'), id: z.string(), replicas }),
  z.object({ type: z.literal('duplicate') }),
  z.object({ type: z.literal('certificate'), certificate: z.string() }),
  z.object({ type: z.literal('refused'), reason: z.string() }),
  z.object({ type: z.literal('unavailable'), reason: z.string() }),
]);
export type Answer = z.infer<typeof Answer>;

/** A line on the control stream. */
export const Notice = z.object({
  replicas: replicas.optional(),
  /** The sender is about to exit. */
  stopping: z.boolean().optional(),
  /** The sender wants this tunnel replaced by another. */
  retired: z.boolean().optional(),
  /** The server wants the stream with this id reset. */
  abort: z.number().optional(),
});
export type Notice = z.infer<typeof Notice>;

export function toLine(message: Request | Answer | Notice): string {
  return `${JSON.stringify(message)}\n`;
}

/** Undefined if it is malformed. A parser's error would quote the line, which may hold a token. */
export function fromLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Reads up to and including the delimiter, and leaves the rest. Undefined if that is too long or never comes. */
export function readUntil(socket: Duplex, delimiter: string): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    let received = Buffer.alloc(0);
    function finish(head?: Buffer): void {
      socket.off('readable', read).off('end', giveUp).off('close', giveUp);
      resolve(head);
    }
    const giveUp = (): void => finish();
    function read(): void {
      const chunk = socket.read() as Buffer | null;
      if (!chunk) return;
      received = Buffer.concat([received, chunk]);
      const index = received.subarray(0, LONGEST_MESSAGE).indexOf(delimiter);
      if (index >= 0) {
        const length = index + delimiter.length;
        finish(received.subarray(0, length));
        if (length < received.length) socket.unshift(received.subarray(length));
      } else if (received.length >= LONGEST_MESSAGE) giveUp();
    }
    if (socket.destroyed) giveUp();
    else socket.on('readable', read).on('end', giveUp).on('close', giveUp);
  });
}

export function isAddress(host: string, port: number): boolean {
  return HOST.test(host) && Number.isInteger(port) && port >= 1 && port <= 65_535;
}

export function headersOfTarget(target: Target): OutgoingHttpHeaders {
  const address = target.type === 'address' && { 'target-host': target.host, 'target-port': target.port };
  return { ':method': 'POST', ':path': `/dial/${target.type}`, ...address };
}

export function targetOfHeaders(headers: IncomingHttpHeaders): Target | undefined {
  const path = headers[':path'];
  if (path === '/dial/api-server') return { type: 'api-server' };
  if (path === '/dial/gateway') return { type: 'gateway' };
  const [host, port] = [String(headers['target-host'] ?? ''), Number(headers['target-port'])];
  return path === '/dial/address' && isAddress(host, port) ? { type: 'address', host, port } : undefined;
}

export function headersOfFailure({ code, message }: DialError): OutgoingHttpHeaders {
  const reason = Buffer.from(message.slice(0, LONGEST_REASON)).toString('base64');
  return { ':status': HTTP_STATUS[code], failure: code, reason };
}

export function failureOfHeaders(headers: IncomingHttpHeaders): DialError {
  const code = DIAL_FAILURES.find((known) => known === headers.failure) ?? 'Unreachable';
  const reason = Buffer.from(String(headers.reason ?? ''), 'base64').toString();
  return new DialError(code, reason.slice(0, LONGEST_REASON) || 'The agent gave no reason');
}
