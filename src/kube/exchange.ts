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
}
