import { once } from 'node:events';
import { request, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { rootCertificates } from 'node:tls';
import { systemClock } from '../../kube/clock.ts';
import { dial } from '../../kube/dial.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Access } from './access.ts';

export interface Download {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface DownloadOptions {
  access: Access;
  signal: AbortSignal;
  limitBytes: number;
  accept?: string | undefined;
  /** Sent only to the origin that was asked, and not where that redirects to. */
  authorization?: string | undefined;
}

const MOST_REDIRECTS = 5;
const TIME_LIMIT_MS = 120_000;
const SILENCE_LIMIT_MS = 20_000;

/** A GET, through the environment's proxy, that follows redirects. Its errors name the host, and never a query. */
export async function download(first: URL, options: DownloadOptions): Promise<Download> {
  const signal = AbortSignal.any([options.signal, AbortSignal.timeout(TIME_LIMIT_MS)]);
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const authorization = url.origin === first.origin ? options.authorization : undefined;
    const { host } = url;
    const answer = await get(url, { ...options, signal, authorization }).catch((cause: unknown) => {
      throw new Error(`${host}: ${messageOf(cause)}`, { cause });
    });
    const { location } = answer.headers;
    if (!location || ![301, 302, 303, 307, 308].includes(answer.status)) return answer;
    url = new URL(location, url);
    if (!mayFollow(first, url, options.access)) {
      throw new Error(`${host} redirects to ${url.protocol}//${url.host}, which is not HTTPS`);
    }
  }
  throw new Error(`${first.host} redirects more than ${MOST_REDIRECTS} times`);
}

/** HTTPS leads to plain HTTP only on a host that is listed as insecure. */
export function mayFollow(from: URL, to: URL, { insecure }: Access): boolean {
  return (
    to.protocol === 'https:' ||
    (to.protocol === 'http:' && (from.protocol === 'http:' || insecure.includes(to.host)))
  );
}

async function get(
  url: URL,
  { access, signal, limitBytes, accept = '*/*', authorization }: DownloadOptions,
): Promise<Download> {
  const extra = Object.hasOwn(access.authorities, url.host) ? access.authorities[url.host] : undefined;
  const config = {
    name: url.host,
    server: url.origin,
    ca: extra && [...rootCertificates, ...extra].join('\n'),
    insecureSkipTlsVerify: access.insecure.includes(url.host),
  };
  const socket = await dial({ config, clock: systemClock, signal }, ['http/1.1']);
  socket.setTimeout(SILENCE_LIMIT_MS, () =>
    socket.destroy(new Error(`no answer for ${SILENCE_LIMIT_MS / 1000} s`)),
  );
  const headers = {
    host: url.host,
    accept,
    'user-agent': 'fleetkeel',
    ...(authorization && { authorization }),
  };
  try {
    const sent = request({
      createConnection: () => socket,
      path: url.pathname + url.search,
      headers,
      signal,
    }).end();
    // After the response has begun, a failure also ends the loop over its body.
    sent.on('error', () => socket.destroy());
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return {
      status: response.statusCode ?? 0,
      headers: response.headers,
      body: await readBody(response, limitBytes),
    };
  } finally {
    socket.destroy();
  }
}

async function readBody(response: IncomingMessage, limitBytes: number): Promise<Buffer> {
  const tooLarge = new RangeError(`the answer is larger than ${limitBytes / 2 ** 20} MiB`);
  if (Number(response.headers['content-length']) > limitBytes) throw tooLarge;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > limitBytes) break;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new Error('the answer was cut short', { cause });
  }
  if (size > limitBytes) throw tooLarge;
  return Buffer.concat(chunks);
}
