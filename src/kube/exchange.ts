import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';

/** One HTTP request, in either version of the protocol. */
export interface HttpRequest {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string | undefined;
  /** Ends the exchange at any point, also while the body is being read. */
  signal: AbortSignal;
}

/** An answer whose headers have come. Read the body to its end, or abort the request's signal. */
export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** Whether a body that ended without an error was in fact cut short, as Node lets it be on HTTP/2. */
  wasCancelled?: () => boolean;
}

/** The code of an error after which the server is known not to have acted on the request. */
export const NOT_PROCESSED = 'ERR_REQUEST_NOT_PROCESSED';
