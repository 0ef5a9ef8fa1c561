import { createServer } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Client } from '../../kube/client.ts';
import type { Scope } from '../../runtime/scope.ts';
import { ApiRoute } from './api-route.ts';
import type { TargetOptions } from './ends.ts';
import { serveExchanges } from './exchange.ts';
import { CALLER_HEADER, requestHeaders, withoutImpersonation } from './headers.ts';
import { requestedUser, rightsToImpersonate, withImpliedGroups } from './impersonation.ts';
import { parseServiceRequest } from './paths.ts';
import { Reviews, verbOf } from './reviews.ts';
import { ServiceRoute } from './service-route.ts';
import type { ExposedServices } from './services.ts';
import { streamPair } from './stream-pair.ts';
import { decodeCaller, type User } from './users.ts';

const SERVICES_PROXY = { group: '', version: 'v1', resource: 'services', subresource: 'proxy' };
// The user server has its limits, and closes the connections that it no longer needs.
const LIMITS = { keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0, maxHeaderSize: 256 * 1024 };

/** The agent's HTTP server, which acts for the user server's callers. It has no port: each call gives a connection. */
export function createMemberGateway(
  scope: Scope,
  client: Client,
  services: ExposedServices,
  options: TargetOptions,
): () => Duplex {
  const reviews = new Reviews(scope, client, "the member's API server");
  const apiRoute = new ApiRoute(scope, options.config);
  const serviceRoute = new ServiceRoute(scope, services, options);

  async function actingUser(caller: User, requested: User | undefined): Promise<User> {
    if (!requested) return caller;
    for (const right of rightsToImpersonate(requested)) {
      await reviews.require(withImpliedGroups(caller), right);
    }
    // The member's audit log will name only the agent and the user that was asked for.
    scope.services.log.info(
      { caller: caller.username, as: requested.username },
      'A caller acts as another user',
    );
    return requested;
  }

  const server = createServer(LIMITS);
  serveExchanges(scope, server, async (exchange) => {
    const { request } = exchange;
    const received = requestHeaders(request);
    const user = await actingUser(decodeCaller(request.headers[CALLER_HEADER]), requestedUser(received));
    const headers = withoutImpersonation(received);
    const wanted = parseServiceRequest(request.url ?? '');
    if (!wanted) return apiRoute.forward(exchange, user, headers);

    const { namespace, service: name } = wanted;
    const action = { ...SERVICES_PROXY, verb: verbOf(request.method), namespace, name };
    await reviews.require(withImpliedGroups(user), action, 'that right is given on the member');
    return serviceRoute.forward(exchange, wanted, headers);
  });

  const connections = new Set<Duplex>();
  scope.defer(() => {
    for (const connection of connections) connection.destroy();
  });
  return () => {
    const [near, far] = streamPair();
    connections.add(far.on('close', () => connections.delete(far)));
    server.emit('connection', far);
    return near;
  };
}
