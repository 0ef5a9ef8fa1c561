import type { IncomingMessage } from 'node:http';

/** By lower-case name. As in Node, each character of a value stands for one byte. */
export type Headers = Record<string, string[]>;

/** How the user server tells the agent who is calling. */
export const CALLER_HEADER = 'fleetkeel-caller';

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host)$/;
// Credentials, and whatever a server might believe about a caller because a proxy said it.
const IDENTIFYING =
  /^(authorization|cookie|x-remote-.*|x-forwarded-.*|forwarded|x-real-ip|fleetkeel-.*|cluster-proxy-.*)$/;
// All members share one origin, so none may speak for it.
const ORIGIN_WIDE = /^(set-cookie|alt-svc|strict-transport-security|clear-site-data|service-worker-allowed)$/;
const POLICY = 'content-security-policy';
const SUBPROTOCOLS = 'sec-websocket-protocol';
const BEARER_SUBPROTOCOL = 'base64url.bearer.authorization.k8s.io.';

/** The headers of a request that may travel on. Those of `kubectl --as` are among them. */
export function requestHeaders(request: IncomingMessage): Headers {
  // Some servers read an underscore as a hyphen.
  const headers = select(
    endToEnd(request),
    (name) => !IDENTIFYING.test(name.replaceAll('_', '-')) && name !== SUBPROTOCOLS,
  );
  const offered = listIn(request, SUBPROTOCOLS).filter((name) => !name.startsWith(BEARER_SUBPROTOCOL));
  return offered.length > 0 ? { ...headers, [SUBPROTOCOLS]: [offered.join(', ')] } : headers;
}

/** The headers of an answer that may travel back. */
export function answerHeaders(answer: IncomingMessage): Headers {
  const headers = select(endToEnd(answer), (name) => !ORIGIN_WIDE.test(name));
  // Or a page from one member could call another with the certificate that the browser holds.
  return { ...headers, [POLICY]: [...new Set([...(headers[POLICY] ?? []), 'sandbox'])] };
}

export function withoutImpersonation(headers: Headers): Headers {
  return select(headers, (name) => !/^impersonate[-_]/.test(name));
}

/** From `Authorization`, or from where a browser's WebSocket has to put it. */
export function bearerToken(request: IncomingMessage): string | undefined {
  const inHeader = /^bearer (\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
  const encoded = listIn(request, SUBPROTOCOLS)
    .find((name) => name.startsWith(BEARER_SUBPROTOCOL))
    ?.slice(BEARER_SUBPROTOCOL.length);
  return inHeader ?? (Buffer.from(encoded ?? '', 'base64url').toString() || undefined);
}

function endToEnd(message: IncomingMessage): Headers {
  const named = new Set(listIn(message, 'connection').map((name) => name.toLowerCase()));
  return select(allHeaders(message), (name) => !HOP_BY_HOP.test(name) && !named.has(name));
}

/** Node's `headersDistinct` throws, in some versions, on a header with a name such as `constructor`. */
function allHeaders({ rawHeaders }: IncomingMessage): Headers {
  const headers = Object.create(null) as Headers;
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const [name = '', value = ''] = rawHeaders.slice(index, index + 2);
    (headers[name.toLowerCase()] ??= []).push(value);
  }
  return headers;
}

function listIn({ headers }: IncomingMessage, name: 'connection' | typeof SUBPROTOCOLS): string[] {
  return (headers[name] ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

function select(headers: Headers, keeps: (name: string) => boolean): Headers {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => keeps(name)));
}
