import type { OutgoingHttpHeaders } from 'node:http';
import type { Duplex } from 'node:stream';
import { onAbort, pause, sharedAbortController, unlessAborted, type Clock } from './clock.ts';
import type { ClusterConfig } from './config.ts';
import { Credentials, type Identity } from './credentials.ts';
import { ApiError, codeOf, ConfigError, ConnectionError, messageOf, oneLine } from './errors.ts';
import type { HttpResponse } from './exchange.ts';
import { delayAfterError, delayAfterRefusal } from './retries.ts';
import { Transport, type Lane } from './transport.ts';
import { queryString, readAnswer, readPieces, readStatus, requestBody, type Query } from './wire.ts';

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
  query?: Query;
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

/** What the attempts of one call share. */
interface Call {
  signal: AbortSignal;
  deadline: number;
  /** For the first attempt, so that a plugin whose credentials expire at once is not run twice. */
  identity: Identity;
}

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
    const [response, end] = await this.#call(request, 'stream', (answer) => Promise.resolve(answer));
    try {
      yield '';
      yield* readPieces(response);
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
    this.#closing.abort(new ConnectionError(`The client for ${this.name} was closed`, 'ECANCELED'));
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
      call.signal.throwIfAborted();
      const identity = await unlessAborted(this.#credentials.identity(), call.signal);
      const limit = request.timeoutMs ?? this.#options.timeoutMs;
      cancelDeadline = clock.after(limit, () => {
        const problem = `${this.#describe(request)}: no answer from ${this.#config.server} within ${limit / 1000} s`;
        call.abort(new ConnectionError(problem, 'ETIMEDOUT'));
      });
      const shared = { signal: call.signal, deadline: clock.now() + limit, identity };
      return [await this.#attempt(request, lane, read, shared), end];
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
    { signal, deadline, identity }: Call,
  ): Promise<T> {
    const { clock, onResponse, userAgent } = this.#options;
    const { method = 'GET' } = request;
    const path = this.#prefix + request.path + queryString(request.query);
    const body = requestBody(request.body);
    const headers = {
      accept: 'application/json, */*',
      'user-agent': userAgent,
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...request.headers,
    };
    let mayRenew = true;
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      if (attempt > 1) identity = await unlessAborted(this.#credentials.identity(), signal);
      let response: HttpResponse;
      try {
        const exchange = { method, path, headers: { ...identity.headers, ...headers }, body, signal };
        response = await this.#transportFor(identity).send(exchange, lane);
        onResponse?.(method, response.status);
        if (response.status < 300) return await read(response);
      } catch (error) {
        const delay = delayAfterError(error, method, attempt);
        if (signal.aborted || delay === undefined) throw error;
        if (delay > 0) await pause(clock, delay, signal);
        continue;
      }

      const refusal = new ApiError(this.#describe(request), response.status, await readStatus(response));
      if (response.status === 401 && this.#credentials.reject(identity) && mayRenew) {
        mayRenew = false;
        continue;
      }
      const delay = delayAfterRefusal(response, method, attempt, clock.now());
      if (delay === undefined || clock.now() + delay >= deadline) throw refusal;
      await pause(clock, delay, signal);
    }
  }

  /** A certificate is presented once per connection, so a new one needs new connections. */
  #transportFor({ certificate, key }: Identity): Transport {
    const current = this.#transport;
    if (current && current.route.certificate === certificate && current.route.key === key) return current;
    current?.retire();
    const { clock } = this.#options;
    this.#transport = new Transport({ config: this.#config, certificate, key, clock, signal: this.closed });
    return this.#transport;
  }

  #describe({ action, method = 'GET', path }: ApiRequest): string {
    return `Cannot ${action ?? `${method} ${path}`} on ${this.name}`;
  }

  #explain(error: unknown, request: ApiRequest): unknown {
    if (request.signal?.aborted) return request.signal.reason;
    if (this.closed.aborted) return this.closed.reason;
    if (error instanceof ApiError || error instanceof ConfigError || error instanceof ConnectionError) {
      return error;
    }
    const problem = `Cannot reach ${this.name} at ${this.#config.server}: ${oneLine(messageOf(error))}`;
    return new ConnectionError(problem, codeOf(error) ?? 'EIO', { cause: error });
  }
}
