import type { IncomingMessage } from 'node:http';
import { TLSSocket } from 'node:tls';
import type { ClusterConfig } from '../../kube/config.ts';
import { messageOf } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { createClient } from '../../runtime/connection.ts';
import { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import { ClientAuthorities } from './client-certificates.ts';
import type { Exchange } from './exchange.ts';
import { bearerToken } from './headers.ts';
import { Refusal } from './refusal.ts';
import { Reviews, verbOf } from './reviews.ts';
import type { User } from './users.ts';

const CLIENT_CA = { namespace: 'kube-system', name: 'extension-apiserver-authentication' };
const CLUSTERS_PROXY = {
  group: 'cluster.karmada.io',
  version: 'v1alpha1',
  resource: 'clusters',
  subresource: 'proxy',
};
// Long enough for the reviews that the last client has under way.
const HANDOVER_MS = 15_000;

interface Fleet {
  config: ClusterConfig;
  scope: Scope;
  reviews: Reviews;
  clientCa: Informer<ConfigMap>;
}

/** Lets through those whom the fleet API knows, to the members on which it gives them `clusters/proxy`. */
export class FleetGate {
  readonly #scope: Scope;
  readonly #onAnchors: (anchors: string[]) => void;
  #fleet: Fleet | undefined;
  #bundle: string | undefined;
  #authorities: ClientAuthorities | undefined;

  /** `onAnchors` gets the CAs by which handshakes are to check client certificates. */
  constructor(scope: Scope, onAnchors: (anchors: string[]) => void) {
    this.#scope = scope;
    this.#onAnchors = onAnchors;
  }

  setFleet(config: ClusterConfig): void {
    const previous = this.#fleet;
    if (sameJson(config, previous?.config)) return;
    const client = createClient(this.#scope, config);
    const scope = this.#scope.child();
    scope.defer(() => client.close());
    const selection = { namespace: CLIENT_CA.namespace, fields: `metadata.name=${CLIENT_CA.name}` };
    const clientCa = new Informer(scope, client, ConfigMap, selection);
    const trust = (): void => this.#trust(clientCa.get(CLIENT_CA)?.data?.['client-ca-file'] ?? '');
    clientCa.subscribe(scope, trust);
    // A fleet API that takes no client certificates may have no such ConfigMap.
    void clientCa.synced.then(trust);
    this.#fleet = { config, scope, reviews: new Reviews(scope, client, 'the fleet API'), clientCa };
    if (previous) this.#scope.track(previous.scope.stop(HANDOVER_MS));
  }

  /** Why it cannot judge callers yet. */
  problem(): string | undefined {
    if (!this.#fleet) return 'The user server has no access to the fleet API yet';
    if (this.#authorities) return undefined;
    const { failure } = this.#fleet.clientCa;
    return `The user server has not read the fleet API's client CA${failure ? `: ${messageOf(failure.error)}` : ' yet'}`;
  }

  /** As on the fleet API, a good certificate wins over a token, and a bad one does not spoil it. */
  async authenticate(request: IncomingMessage): Promise<User> {
    const { reviews, authorities } = this.#ready();
    const { socket } = request;
    const certified =
      socket instanceof TLSSocket && authorities.identify(socket, this.#scope.services.clock.now());
    if (certified && 'user' in certified) return certified.user;
    const token = bearerToken(request);
    const bearer = token && (await reviews.bearerOf(token));
    if (bearer) return bearer;
    if (token) throw new Refusal(401, 'The fleet API does not accept this token; it is wrong or has expired');
    if (certified) throw new Refusal(401, `The client certificate is refused: ${certified.problem}`);
    throw new Refusal(401, 'Present a bearer token or a client certificate of the fleet API');
  }

  /** It does not look whether there is such a member, so a refusal gives nothing away. */
  authorize(user: User, member: string, { request, upgrade }: Exchange): Promise<void> {
    // A WebSocket starts with a GET, and may then run a command.
    const verb = upgrade ? 'create' : verbOf(request.method);
    const action = { ...CLUSTERS_PROXY, verb, name: member };
    return this.#ready().reviews.require(user, action, 'that right is given on the fleet API');
  }

  #ready(): { reviews: Reviews; authorities: ClientAuthorities } {
    if (this.#fleet && this.#authorities) {
      return { reviews: this.#fleet.reviews, authorities: this.#authorities };
    }
    throw new Refusal(503, 'The proxy has not reached the fleet API yet; try again', { isPassing: true });
  }

  #trust(bundle: string): void {
    if (bundle === this.#bundle) return;
    this.#bundle = bundle;
    try {
      const authorities = new ClientAuthorities(bundle);
      this.#onAnchors(authorities.anchors());
      this.#authorities = authorities;
    } catch (error) {
      this.#scope.services.log.warn(`Cannot use the fleet API's client CA: ${messageOf(error)}`);
      this.#authorities ??= new ClientAuthorities('');
    }
  }
}
