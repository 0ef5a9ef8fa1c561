import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { oneLine } from '../../kube/errors.ts';

const REASONS: Record<number, string> = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  429: 'TooManyRequests',
  502: 'ServiceUnavailable',
  503: 'ServiceUnavailable',
  504: 'Timeout',
};

/** A request that goes no further. Its message is for the caller to read. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly status: number;
  /** Nothing was done, and the same request may soon succeed. Kubernetes clients then repeat it by themselves. */
  readonly isPassing: boolean;

  constructor(status: number, message: string, options: ErrorOptions & { isPassing?: boolean } = {}) {
    super(oneLine(message), options);
    this.status = status;
    this.isPassing = options.isPassing ?? status === 429;
  }
}

/** Answers with a Kubernetes Status. */
export function refuse(response: ServerResponse, { status, message, isPassing }: Refusal): void {
  const reason = REASONS[status] ?? 'InternalError';
  const body = Buffer.from(
    `${JSON.stringify({ kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, code: status })}\n`,
  );
  const headers: OutgoingHttpHeaders = {
    'content-type': 'application/json',
    'content-length': body.length,
    'x-content-type-options': 'nosniff',
  };
  if (isPassing) headers['retry-after'] = '1';
  // A client certificate is judged in the handshake, so another attempt needs another connection.
  if (status === 401) headers.connection = 'close';
  // kubectl starts with discovery, where it does not read a Status. It does print warnings.
  if (/^(\/[^/]+)?\/api(\?|$)/.test(response.req.url ?? '')) {
    headers.warning = `299 - ${JSON.stringify(message.replace(/[^ -~]/g, '?'))}`;
  }
  response.writeHead(status, headers).end(body);
}
