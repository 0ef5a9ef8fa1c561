import { once } from 'node:events';
import type { Socket } from 'node:net';
import { connect, createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { onAbort } from '../../kube/clock.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { TargetOptions } from './ends.ts';
import type { Exchange } from './exchange.ts';
import { relay, send } from './forward.ts';
import type { Headers } from './headers.ts';
import type { ServiceRequest } from './paths.ts';
import { Pool } from './pool.ts';
import type { ExposedServices, Located } from './services.ts';
import { dialFailure, openSocket } from './sockets.ts';

const DIAL_LIMIT_MS = 10_000;

interface Trust {
  authorities: string | undefined;
  context: SecureContext;
  /** Keeps connections that were checked by other CAs from being used again. */
  revision: number;
}

/** Takes requests in the service-proxy form to exposed Services. */
export class ServiceRoute {
  readonly #scope: Scope;
  readonly #services: ExposedServices;
  readonly #options: TargetOptions;
  readonly #pool: Pool;
  #trust: Trust | undefined;

  constructor(scope: Scope, services: ExposedServices, options: TargetOptions) {
    this.#scope = scope;
    this.#services = services;
    this.#options = options;
    this.#pool = new Pool(scope);
  }

  async forward(exchange: Exchange, wanted: ServiceRequest, headers: Headers): Promise<void> {
    const located = await this.#services.locate(wanted, exchange.signal);
    const servername = `${wanted.service}.${wanted.namespace}.svc`;
    const trust = wanted.protocol === 'https' ? this.#currentTrust() : undefined;
    const answer = await send(exchange, this.#pool, {
      name: located.name,
      key: [servername, located.host, located.port, trust?.revision].join('/'),
      connect: (signal) =>
        this.#connect(located, trust && { servername, secureContext: trust.context }, signal),
      host: `${servername}:${located.port}`,
      path: wanted.path,
      headers,
    });
    relay(exchange, answer, { prefix: wanted.prefix, site: `${wanted.protocol}://${servername}` });
  }

  async #connect(
    { name, ...address }: Located,
    tls: { servername: string; secureContext: SecureContext } | undefined,
    cancelled: AbortSignal,
  ): Promise<Socket> {
    const attempt = new AbortController();
    const { signal } = attempt;
    const unlink = onAbort(cancelled, () => attempt.abort());
    const cancelTimer = this.#scope.services.clock.after(DIAL_LIMIT_MS, () => attempt.abort());
    let socket: Socket | undefined;
    try {
      socket = await openSocket(name, address, this.#options.egressSocket, signal);
      if (!tls) return socket;
      socket = connect({ socket, ...tls, ALPNProtocols: ['http/1.1'] });
      await once(socket, 'secureConnect', { signal });
      return socket;
    } catch (cause) {
      socket?.destroy();
      throw dialFailure(`speak https with ${name}`, cause, signal);
    } finally {
      cancelTimer();
      unlink();
    }
  }

  #currentTrust(): Trust {
    const authorities = this.#options.serviceAuthorities();
    if (!this.#trust || this.#trust.authorities !== authorities) {
      const ca = [this.#options.config.ca, authorities, ...rootCertificates].flatMap((text) => text || []);
      const revision = (this.#trust?.revision ?? 0) + 1;
      this.#trust = { authorities, context: createSecureContext({ ca }), revision };
    }
    return this.#trust;
  }
}
