import type { ClusterConfig } from '../../kube/config.ts';
import { Credentials, type Identity } from '../../kube/credentials.ts';
import { dial } from '../../kube/dial.ts';
import type { Scope } from '../../runtime/scope.ts';
import { hasBody, type Exchange } from './exchange.ts';
import { relay, send, type Answer } from './forward.ts';
import type { Headers } from './headers.ts';
import { impersonationHeaders } from './impersonation.ts';
import { Pool } from './pool.ts';
import { Refusal } from './refusal.ts';
import type { User } from './users.ts';

// There, a 401 may be the answer of a pod, a Service or a node.
const PROXIED = /^\/api\/v1\/(namespaces\/[^/]+\/)?(pods|services|nodes)\/[^/]+\/proxy([/?]|$)/;

/** Takes requests to the member's API server, with the agent's credentials and in a user's name. */
export class ApiRoute {
  readonly #scope: Scope;
  readonly #config: ClusterConfig;
  readonly #server: URL;
  readonly #credentials: Credentials;
  readonly #pool: Pool;

  constructor(scope: Scope, config: ClusterConfig) {
    const closed = new AbortController();
    scope.defer(() => closed.abort());
    this.#scope = scope;
    this.#config = config;
    this.#server = new URL(config.server);
    this.#credentials = new Credentials(config, scope.services.clock, closed.signal);
    this.#pool = new Pool(scope);
  }

  async forward(exchange: Exchange, user: User, headers: Headers): Promise<void> {
    const asUser = { ...headers, ...impersonationHeaders(user) };
    for (let attempt = 1; ; attempt++) {
      const identity = await this.#credentials.identity();
      const answer = await this.#send(exchange, identity, asUser);
      if (answer.message.statusCode !== 401 || PROXIED.test(exchange.request.url ?? '')) {
        return relay(exchange, answer, { prefix: '' });
      }
      // Passed on, it would tell the caller to renew credentials that are good.
      answer.message.resume();
      this.#credentials.reject(identity);
      const renewed = await this.#credentials.identity();
      if (attempt > 1 || renewed.headers.authorization === identity.headers.authorization) {
        throw new Refusal(502, "The member's API server does not accept the token of the proxy's agent");
      }
      if (hasBody(exchange.request)) {
        throw new Refusal(503, "The proxy's agent had to renew its token; try again", { isPassing: true });
      }
    }
  }

  #send(exchange: Exchange, { headers: own, certificate, key }: Identity, headers: Headers): Promise<Answer> {
    const route = { config: this.#config, certificate, key, clock: this.#scope.services.clock };
    return send(exchange, this.#pool, {
      name: "the member's API server",
      key: 'api-server',
      connect: (signal) => dial({ ...route, signal }, ['http/1.1']),
      host: this.#server.host,
      path: this.#server.pathname.replace(/\/$/, '') + exchange.request.url,
      headers: own.authorization ? { ...headers, authorization: [own.authorization] } : headers,
    });
  }
}
