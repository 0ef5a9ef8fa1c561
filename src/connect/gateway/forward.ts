import { request as httpRequest, type ClientRequest, type IncomingMessage } from 'node:http';
import { pipeline, type Duplex } from 'node:stream';
import { onAbort } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import { DialError } from '../tunnel/dialling.ts';
import { hasBody, type Exchange } from './exchange.ts';
import { answerHeaders, type Headers } from './headers.ts';
import type { Pool } from './pool.ts';
import { relocate, type Mount } from './redirects.ts';
import { Refusal } from './refusal.ts';

/** Where a request goes next, and as what. */
export interface Hop {
  /** What messages call it, such as `the member edge-1`. */
  name: string;
  /** Hops with the same key share connections. */
  key: string;
  connect: (signal: AbortSignal) => Promise<Duplex>;
  host: string;
  path: string;
  headers: Headers;
}

export interface Answer {
  hop: Hop;
  message: IncomingMessage;
  /** The connection, after a 101. */
  upgraded?: Duplex;
}

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);
const HEADER_LIMIT_BYTES = 256 * 1024;

/** Sends a request on, and waits with no time limit for the head of the answer. It ends when the caller goes. */
export async function send(exchange: Exchange, pool: Pool, hop: Hop): Promise<Answer> {
  const { request, signal, upgrade } = exchange;
  const isSafe = SAFE_METHODS.has(request.method ?? '') && !hasBody(request);
  let outgoing: ClientRequest | undefined;
  try {
    signal.throwIfAborted();
    // After an upgrade that failed, it is anyone's guess who reads the connection, so that one is never shared.
    if (!upgrade) {
      outgoing = start(exchange, hop, { agent: pool, host: hop.key, connect: () => hop.connect(signal) });
      try {
        return { hop, ...(await answerTo(outgoing, exchange)) };
      } catch (error) {
        if (!isSafe || !outgoing.reusedSocket || signal.aborted) throw error;
      }
    }
    const stream = await hop.connect(signal);
    outgoing = start(exchange, hop, { createConnection: () => stream });
    return { hop, ...(await answerTo(outgoing, exchange)) };
  } catch (cause) {
    if (cause instanceof DialError) throw cause;
    const doubt = outgoing?.socket && !isSafe ? '; the request may or may not have been carried out' : '';
    throw new Refusal(502, `No answer came from ${hop.name}: ${messageOf(cause)}${doubt}`, { cause });
  }
}

/** Passes an answer back as it arrives. Throws `Refusal`. */
export function relay({ response, upgrade }: Exchange, answer: Answer, mount: Mount): void {
  const { message, upgraded } = answer;
  const headers = answerHeaders(message);
  if (headers.location) headers.location = headers.location.map((url) => locationFor(answer, url, mount));
  if (upgraded && upgrade) {
    const lines = Object.entries({
      ...headers,
      connection: ['Upgrade'],
      upgrade: [upgrade.protocol],
    }).flatMap(([name, values]) => values.map((value) => `${name}: ${value}\r\n`));
    const caller = upgrade.accept();
    caller.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
    carry(caller, upgraded);
    carry(upgraded, caller);
    return;
  }
  response.writeHead(message.statusCode ?? 502, headers);
  // A watch may have nothing to say yet. `flushHeaders` would encode the headers' bytes a second time.
  if (!headers['content-length']) response.write('', 'latin1');
  // If either fails, both are destroyed, so that the caller cannot take a part for the whole.
  pipeline(message, response, () => {});
}

/** kubectl would follow a redirect to any place, and present the caller's token there. */
function locationFor({ hop, message }: Answer, location: string, mount: Mount): string {
  const own = relocate(location, hop.path, mount);
  if (own !== undefined || !String(message.statusCode).startsWith('3')) return own ?? location;
  message.destroy();
  const place = JSON.stringify(location.split('?', 1)[0]?.slice(0, 200));
  throw new Refusal(502, `The proxy does not pass on a redirect that leaves ${hop.name}, as to ${place}`);
}

function start({ request, upgrade }: Exchange, hop: Hop, connection: object): ClientRequest {
  const { 'content-length': length, 'transfer-encoding': encoding } = request.headers;
  const headers = {
    ...hop.headers,
    host: hop.host,
    // Always as it was received: a body without its framing would be read as the next request.
    ...(length !== undefined && { 'content-length': length }),
    ...(encoding !== undefined && { 'transfer-encoding': 'chunked' }),
    ...(upgrade && { connection: 'Upgrade', upgrade: upgrade.protocol }),
  };
  const { method } = request;
  return httpRequest({ ...connection, method, path: hop.path, headers, maxHeaderSize: HEADER_LIMIT_BYTES });
}

function answerTo(
  outgoing: ClientRequest,
  { request, signal, upgrade }: Exchange,
): Promise<Omit<Answer, 'hop'>> {
  return new Promise((resolve, reject) => {
    const unlink = onAbort(signal, () => outgoing.destroy());
    outgoing.on('error', reject).on('close', () => {
      unlink();
      reject(new Error('the connection closed'));
    });
    outgoing.on('response', (message) => {
      const { socket, statusCode = 0 } = message;
      if (statusCode < 200) return void outgoing.destroy(new Error(`it sent the status ${statusCode}`));
      message.on('end', () => {
        if (upgrade || !outgoing.writableEnded) socket.destroy();
        // What is left of the body has nowhere to go, and would block the caller's connection.
        if (!outgoing.writableEnded) request.unpipe(outgoing).resume();
      });
      resolve({ message });
    });
    if (upgrade) {
      outgoing.on('upgrade', (message, upgraded, head) => {
        if (head.length > 0) upgraded.unshift(head);
        resolve({ message, upgraded: upgraded.on('error', () => upgraded.destroy()) });
      });
    }
    if (hasBody(request)) request.pipe(outgoing);
    else outgoing.end();
  });
}

/** What has been read is still delivered when its source closes. */
function carry(from: Duplex, to: Duplex): void {
  const finish = (): void => void to.end(() => to.destroy());
  if (from.destroyed) finish();
  else from.on('close', finish).pipe(to);
}
