import type { IncomingHttpHeaders } from 'node:http';
import { onAbort, pause, systemClock, type Clock } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import { Http1 } from '../../kube/http1.ts';
import { timestamp } from '../../kube/object.ts';
import type { Progress } from './request.ts';
import { readBytes } from './text-file.ts';
import type { Lookup } from './variables.ts';

const REQUEST_LIMIT_MS = 120_000;
const LONGEST_WAIT_MS = 60_000;
const MOST_WAITS = 2;
const MOST_REDIRECTS = 5;
const MOST_PAGES = 30;
const JSON_TYPE = 'application/vnd.github+json';

interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** GitHub's REST API, at `GITHUB_API_URL`. Each method gives undefined for a 404. */
export class GitHubApi {
  readonly #base: URL;
  readonly #token: string | undefined;
  readonly #progress: Progress;
  readonly #clock: Clock;

  constructor(variable: Lookup, progress: Progress, clock = systemClock) {
    const base = `${(variable('GITHUB_API_URL') || 'https://api.github.com').replace(/\/$/, '')}/`;
    if (!/^https?:\/\/[^@]+$/.test(base) || !URL.canParse(base)) {
      throw new Error('GITHUB_API_URL must look like https://github.example.com/api/v3');
    }
    this.#base = new URL(base);
    this.#token = variable('GITHUB_TOKEN')?.trim() || undefined;
    if (/[^!-~]/.test(this.#token ?? '')) throw new Error('GITHUB_TOKEN has characters that no token has');
    this.#progress = progress;
    this.#clock = clock;
  }

  /** Whether this API answers for the repositories at a host. */
  serves(hostname: string): boolean {
    return hostname === 'github.com' || [hostname, `api.${hostname}`].includes(this.#base.hostname);
  }

  async bytes(path: string, accept: string): Promise<Buffer | undefined> {
    return (await this.#get(new URL(path, this.#base), accept))?.body;
  }

  async json(path: string): Promise<unknown> {
    const url = new URL(path, this.#base);
    const answer = await this.#get(url, JSON_TYPE);
    return answer && jsonOf(answer, url);
  }

  /** The items of every page. */
  async list(path: string): Promise<unknown[] | undefined> {
    const pages: unknown[] = [];
    let url = new URL(`${path}?per_page=100`, this.#base);
    while (pages.length < MOST_PAGES) {
      const answer = await this.#get(url, JSON_TYPE);
      if (!answer) return undefined;
      pages.push(jsonOf(answer, url));
      const next = /<([^<>]*)>;\s*rel="next"/.exec(String(answer.headers.link))?.[1];
      if (!next) return pages.flat();
      url = new URL(next, url);
      if (url.origin !== this.#base.origin) throw failure(url, 'the next page is not on the API server');
    }
    throw failure(url, `there are more than ${MOST_PAGES} pages; name a version`);
  }

  async #get(url: URL, accept: string): Promise<Answer | undefined> {
    for (let waits = 0; ; waits++) {
      const answer = await this.#follow(url, accept);
      if (answer.status === 200) return answer;
      if (answer.status === 404) return undefined;
      const waitMs = rateLimitMs(answer, this.#clock.now());
      if (waitMs === undefined) {
        const advice = [401, 403].includes(answer.status) ? 'check GITHUB_TOKEN' : 'try again later';
        throw failure(url, `HTTP ${answer.status}; ${advice}`);
      }
      if (waitMs > LONGEST_WAIT_MS || waits === MOST_WAITS) {
        const advice = this.#token ? 'try again then' : 'set GITHUB_TOKEN for a higher one';
        const until = timestamp(this.#clock.now() + waitMs);
        throw failure(url, `GitHub's rate limit is used up until ${until}; ${advice}`);
      }
      this.#progress.progress(`Waiting ${Math.ceil(waitMs / 1000)} s for GitHub's rate limit`);
      await pause(this.#clock, waitMs, this.#progress.signal);
    }
  }

  /** Once a redirect has left the API's origin, the token stays behind for good. */
  async #follow(first: URL, accept: string): Promise<Answer> {
    let url = first;
    let token = this.#token;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      if (url.origin !== this.#base.origin) token = undefined;
      const answer = await this.#send(url, { accept, ...(token && { authorization: `Bearer ${token}` }) });
      const { location } = answer.headers;
      if (!location || ![301, 302, 303, 307, 308].includes(answer.status)) return answer;
      const next = new URL(location, url);
      if (!['https:', url.protocol].includes(next.protocol) || next.username || next.password) {
        throw failure(first, 'it redirects to an insecure address');
      }
      url = next;
    }
    throw failure(first, `it redirects more than ${MOST_REDIRECTS} times`);
  }

  async #send(url: URL, headers: Record<string, string>): Promise<Answer> {
    const { signal } = this.#progress;
    const stop = new AbortController();
    const unlink = onAbort(signal, () => stop.abort());
    const cancel = this.#clock.after(REQUEST_LIMIT_MS, () =>
      stop.abort(new Error(`no whole answer came in ${REQUEST_LIMIT_MS / 1000} s`)),
    );
    try {
      // Unlike fetch, this honours HTTPS_PROXY and NO_PROXY.
      const http = new Http1({ config: { server: url.origin }, clock: this.#clock, signal: stop.signal });
      const response = await http.send({
        method: 'GET',
        path: url.pathname + url.search,
        headers: { ...headers, 'user-agent': 'fleetkeel', 'x-github-api-version': '2022-11-28' },
        signal: stop.signal,
      });
      return { ...response, body: await readBytes(response.body) };
    } catch (error) {
      signal?.throwIfAborted();
      throw failure(url, messageOf(stop.signal.aborted ? stop.signal.reason : error), error);
    } finally {
      cancel();
      unlink();
      stop.abort();
    }
  }
}

/** How long GitHub asks a client to wait, or undefined if the refusal is not about a rate limit. */
function rateLimitMs({ status, headers, body }: Answer, now: number): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const seconds = (name: string): number | undefined =>
    /^\d{1,10}$/.test(String(headers[name])) ? Number(headers[name]) : undefined;
  const [after, reset] = [seconds('retry-after'), seconds('x-ratelimit-reset')];
  if (after !== undefined) return after * 1000;
  if (seconds('x-ratelimit-remaining') === 0 && reset) return Math.max(1000, reset * 1000 - now);
  // A secondary limit may come with no header. Then only the message tells, and the advice is to wait a minute.
  return status === 429 || body.includes('secondary rate limit') ? 60_000 : undefined;
}

function jsonOf({ body }: Answer, url: URL): unknown {
  try {
    return JSON.parse(body.toString());
  } catch (cause) {
    throw failure(url, 'the answer is not JSON; check GITHUB_API_URL', cause);
  }
}

/** Leaves out the query, which in a download's address is a credential. */
function failure(url: URL, why: string, cause?: unknown): Error {
  return new Error(`Cannot get ${url.origin}${url.pathname}: ${why}`, { cause });
}
