import type { OutgoingHttpHeaders } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Status } from 'kubernetes-types/meta/v1.js';
import { backoff, onAbort, pause, sharedAbortController, unlessAborted, type Clock } from './clock.ts';
import type { ClusterConfig } from './config.ts';
import { Credentials, type Identity } from './credentials.ts';
import { ApiError, codeOf, ConfigError, ConnectionError, messageOf } from './errors.ts';
import type { HttpResponse } from './exchange.ts';
import { NOT_PROCESSED } from './http2-session.ts';
import { parseJson, stringifyJson, valueAt } from './json.ts';
import { Transport, type Lane } from './transport.ts';

/** What every call to a cluster accepts. */
export interface CallOptions {
  signal?: AbortSignal | undefined;
  /** The deadline, retries included. For a stream, it runs until the stream opens. */
  timeoutMs?: number | undefined;
}

/** A request to any path of the API server. */
export interface ApiRequest extends CallOptions {
  path: string;
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | boolean | string[] | undefined>;
  headers?: OutgoingHttpHeaders;
  /** Sent as JSON. */
  body?: unknown;
  /** What errors call this request, such as `get Pod shop/web`. */
  action?: string;
}

export interface RequesterOptions {
  clock: Clock;
  timeoutMs: number;
  userAgent: string;
  onResponse?: ((method: string, code: number) => void) | undefined;
}

const MOST_ATTEMPTS = 10;
const MOST_ATTEMPTS_AFTER_RESET = 3;
const RESPONSE_LIMIT = 480 * 1024 * 1024;
const INTERRUPTED = new Set(['ECONNRESET', 'EPIPE', 'ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_SESSION_ERROR']);

/** Sends requests to one cluster, and owns what they all share: credentials, deadlines, retries and errors. */
export class Requester {
  readonly name: string;
  readonly #config: ClusterConfig;
  readonly #options: RequesterOptions;
  readonly #prefix: string;
  readonly #credentials: Credentials;
  readonly #closing = sharedAbortController();
  #transport: Transport | undefined;

  constructor(config: ClusterConfig, options: RequesterOptions) {
    if (!/^https?:\/\//.test(config.server) || !URL.canParse(config.server)) {
      throw new ConfigError(
        `The server address ${JSON.stringify(config.server)} is not an http or https URL`,
      );
    }
    const server = new URL(config.server);
    this.name = config.name ?? server.host;
    this.#prefix = server.pathname.replace(/\/$/, '');
    this.#config = config;
    this.#options = options;
    this.#credentials = new Credentials(config, options.clock, this.#closing.signal);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** The answer as parsed JSON, or as text if it is anything else. */
  async send(request: ApiRequest): Promise<unknown> {
    const [answer, end] = await this.#call(request, 'request', readAnswer);
    end();
    return answer;
  }

  /** The answer's text as it arrives. Yields an empty string first, to say that the stream is open. */
  async *stream(request: ApiRequest): AsyncGenerator<string, void> {
    const [{ body }, end] = await this.#call(request, 'stream', (response) => Promise.resolve(response));
    try {
      yield '';
      yield* body.setEncoding('utf8') as AsyncIterable<string>;
    } catch (error) {
      throw this.#explain(error, request);
    } finally {
      end({ cancel: true });
    }
  }

  /** The connection after a 101. From then on it is the caller's to close. */
  async upgrade(request: ApiRequest): Promise<HttpResponse & { body: Duplex }> {
    const [response, end] = await this.#call(request, 'upgrade', (answer) => Promise.resolve(answer));
    end({ cancel: response.status !== 101 });
    if (response.status === 101) return response as HttpResponse & { body: Duplex };
    throw new ApiError(this.#describe(request), response.status, { message: 'the server did not upgrade' });
  }

  close(): void {
    const reason = new ConnectionError(`The client for ${this.name} was closed`, 'ECANCELED');
    this.#closing.abort(reason);
    this.#transport?.close(reason);
  }

  /** Runs attempts until `read` has the answer, under one deadline. The caller ends the call when done with it. */
  async #call<T>(
    request: ApiRequest,
    lane: Lane,
    read: (response: HttpResponse) => Promise<T>,
  ): Promise<[T, (options?: { cancel: boolean }) => void]> {
    const { clock } = this.#options;
    const call = new AbortController();
    const links = [request.signal, this.closed].map((signal) =>
      onAbort(signal, () => call.abort(signal?.reason)),
    );
    const end = (options?: { cancel: boolean }): void => {
      for (const unlink of links) unlink();
      if (options?.cancel) call.abort();
    };
    let cancelDeadline: (() => void) | undefined;
    try {
      // Before the deadline starts, because a plugin may be waiting for a person to sign in.
      await unlessAborted(this.#credentials.identity(), call.signal);
      const limit = request.timeoutMs ?? this.#options.timeoutMs;
      cancelDeadline = clock.after(limit, () => {
        const problem = `${this.#describe(request)}: no answer from ${this.#config.server} within ${limit / 1000} s`;
        call.abort(new ConnectionError(problem, 'ETIMEDOUT'));
      });
      return [await this.#attempt(request, lane, read, call.signal, clock.now() + limit), end];
    } catch (error) {
      const explained: unknown = call.signal.aborted ? call.signal.reason : this.#explain(error, request);
      end({ cancel: true });
      throw explained;
    } finally {
      cancelDeadline?.();
    }
  }

  async #attempt<T>(
    request: ApiRequest,
    lane: Lane,
    read: (response: HttpResponse) => Promise<T>,
    signal: AbortSignal,
    deadline: number,
  ): Promise<T> {
    const { clock, onResponse, userAgent } = this.#options;
    const { method = 'GET' } = request;
    const path = this.#prefix + request.path + queryString(request);
    const body = request.body === undefined ? undefined : stringifyJson(request.body);
    const headers = {
      accept: 'application/json, */*',
      'user-agent': userAgent,
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...request.headers,
    };
    let mayRenew = true;
    for (let attempt = 1; ; attempt++) {
      const identity = await unlessAborted(this.#credentials.identity(), signal);
      signal.throwIfAborted();
      let response: HttpResponse;
      try {
        const exchange = { method, path, headers: { ...identity.headers, ...headers }, body, signal };
        response = await this.#transportFor(identity).send(exchange, lane);
        onResponse?.(method, response.status);
        if (response.status < 300) return await read(response);
      } catch (error) {
        if (signal.aborted || !mayRepeat(error, method, attempt)) throw error;
        await pause(clock, attempt === 1 ? 0 : backoff(attempt, 25, 1000), signal);
        continue;
      }

      const refusal = new ApiError(this.#describe(request), response.status, await readStatus(response));
      if (response.status === 401 && this.#credentials.reject(identity) && mayRenew) {
        mayRenew = false;
        continue;
      }
      const delay = retryDelay(response, attempt, clock);
      if (delay === undefined || attempt >= MOST_ATTEMPTS || clock.now() + delay >= deadline) throw refusal;
      await pause(clock, delay, signal);
    }
  }

  /** A certificate is presented once per connection, so a new one needs new connections. */
  #transportFor({ certificate, key }: Identity): Transport {
    const current = this.#transport;
    if (current && current.client.certificate === certificate && current.client.key === key) return current;
    current?.retire();
    this.#transport = new Transport(this.#config, { certificate, key }, this.#options.clock);
    return this.#transport;
  }

  #describe({ action, method = 'GET', path }: ApiRequest): string {
    return `Cannot ${action ?? `${method} ${path}`} on ${this.name}`;
  }

  #explain(error: unknown, request: ApiRequest): unknown {
    if (request.signal?.aborted) return request.signal.reason;
    if (error instanceof ApiError || error instanceof ConfigError || error instanceof ConnectionError)
      return error;
    const problem = `Cannot reach ${this.name} at ${this.#config.server}: ${messageOf(error).trim()}`;
    return new ConnectionError(problem, codeOf(error) ?? 'EIO', { cause: error });
  }
}

function queryString({ query = {} }: ApiRequest): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value ?? []].flat()) parameters.append(name, String(item));
  }
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}

/** A write is repeated only if the server is known not to have seen it. */
function mayRepeat(error: unknown, method: string, attempt: number): boolean {
  const code = codeOf(error) ?? '';
  if (code === NOT_PROCESSED) return attempt < MOST_ATTEMPTS;
  return method === 'GET' && INTERRUPTED.has(code) && attempt < MOST_ATTEMPTS_AFTER_RESET;
}

function retryDelay({ status, headers }: HttpResponse, attempt: number, clock: Clock): number | undefined {
  if (status !== 429 && status < 500) return undefined;
  const asked = headers['retry-after'] ?? '';
  const delay = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - clock.now();
  if (!Number.isNaN(delay)) return Math.max(0, delay);
  return status === 429 ? backoff(attempt, 250, 5000) : undefined;
}

async function readText({ body }: HttpResponse): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > RESPONSE_LIMIT)
      throw new RangeError('the answer is larger than 480 MiB; ask for smaller pages');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

async function readAnswer(response: HttpResponse): Promise<unknown> {
  const text = await readText(response);
  if (!response.headers['content-type']?.includes('json')) return text;
  try {
    return parseJson(text);
  } catch {
    // The parser's own message quotes the text, which may be part of a Secret.
    throw Object.assign(new Error('the answer was cut short or is not JSON'), { code: 'ECONNRESET' });
  }
}

async function readStatus(response: HttpResponse): Promise<Status> {
  const answer = await readAnswer(response).catch(() => undefined);
  if (valueAt(answer, 'kind') === 'Status') return answer as Status;
  const said = typeof answer === 'string' ? answer.replace(/\s+/g, ' ').trim().slice(0, 200) : '';
  return { code: response.status, message: `HTTP ${response.status} ${said}`.trim() };
}
