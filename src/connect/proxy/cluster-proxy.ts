import { CLUSTER_PROXY, PROXY_GROUP, PROXY_MANAGER, PROXY_NAMESPACE } from '../../api/add-on/keys.ts';
import { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import type { Cluster } from '../../api/cluster/cluster.ts';
import { ApiError, isConflict, messageOf } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import { Secret } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { startController, type Controller, type ReconcileContext } from '../../runtime/controller.ts';
import type { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { AddOn, Rendering } from '../add-ons/add-on.ts';
import { agentObjects } from './agent-objects.ts';
import { deployServer, removeServer, type Offer, type ProxyHub } from './deploy-server.ts';
import { enrolmentIn, holderOf } from './enrolments.ts';
import { keepEnrolments } from './keep-enrolments.ts';
import { AGENT } from './names.ts';
import { Site } from './site.ts';

type Context = ReconcileContext<ManagedProxyConfiguration>;

const THE_ONE = { name: CLUSTER_PROXY };
const RECHECK_MS = 60_000;
const NO_ENTRYPOINT = `The ManagedProxyConfiguration ${CLUSTER_PROXY} has no spec.proxyServer.entrypoint; give it one to deploy the tunnel`;

/** The add-on cluster-proxy. It keeps the tunnel's server deployed, and says what each member needs to dial that. */
export class ClusterProxy implements AddOn {
  readonly name = CLUSTER_PROXY;
  readonly namespace = PROXY_NAMESPACE;
  readonly configKinds = [
    {
      group: PROXY_GROUP,
      resource: 'managedproxyconfigurations',
      kind: ManagedProxyConfiguration,
      namespaced: false,
    },
  ];

  readonly #scope: Scope;
  readonly #hub: ProxyHub;
  readonly #configurations: Informer<ManagedProxyConfiguration>;
  readonly #controller: Controller<ManagedProxyConfiguration>;
  readonly #listeners = new Set<(member?: string) => void>();
  #site: Site | undefined;
  /** What the last reconcile came to, and for which state of the configuration. */
  #outcome: { offer: Offer; intent: unknown } | undefined;

  constructor(scope: Scope, hub: ProxyHub) {
    const { management, namespace } = hub;
    this.#scope = scope;
    this.#hub = hub;
    this.#configurations = management.informer(ManagedProxyConfiguration);
    this.#controller = startController(scope, {
      name: 'cluster-proxy',
      cluster: management,
      for: this.#configurations,
      reconcile: (configuration, context) => this.#reconcile(configuration, context),
    }).watches(management.informer(Secret, { namespace }), () => [THE_ONE]);
  }

  readonly onChange: AddOn['onChange'] = (listener) => void this.#listeners.add(listener);

  isAutomatic(): boolean {
    return this.#configurations.get(THE_ONE)?.spec.proxyServer.entrypoint !== undefined;
  }

  render(member: Cluster, namespace: string): Rendering {
    const [configuration, { offer, intent } = {}] = [this.#configurations.get(THE_ONE), this.#outcome];
    if (!configuration) {
      return {
        type: 'blocked',
        problem: `The ManagedProxyConfiguration ${CLUSTER_PROXY} is missing; "fleetkeel init" makes it`,
      };
    }
    if (offer === undefined || !sameJson(intent, intentOf(configuration))) return { type: 'pending' };
    if (typeof offer === 'string') return { type: 'blocked', problem: offer };
    const { holder, token } = enrolmentIn(this.#site?.enrolmentOf(member.metadata.name));
    if (!token || holder !== holderOf(member)) return { type: 'pending' };
    const settings = { member: member.metadata.name, clusterId: member.spec.id, ...offer };
    return { type: 'manifests', manifests: agentObjects(configuration, namespace, settings, token) };
  }

  availability(member: string): ReturnType<Required<AddOn>['availability']> {
    const replicas = this.#site?.replicas;
    if (replicas?.reach(member)) {
      return {
        status: 'True',
        reason: 'ProbeAvailable',
        message: "The member's API server answers through the tunnel",
      };
    }
    // A hub that has just started does not know yet.
    if (!replicas?.leases.hasSynced && !this.#outcome && this.#configurations.get(THE_ONE)) return undefined;
    const message = `No request crosses the tunnel. See the condition Progressing, and the logs of the Deployments ${AGENT.name} on the member and ${CLUSTER_PROXY} on the hub`;
    return { status: 'False', reason: 'ProbeUnavailable', message };
  }

  async #reconcile(configuration: ManagedProxyConfiguration, context: Context): Promise<void> {
    const { status } = context;
    if (isBeingDeleted(configuration)) return;
    context.requeueAfter(RECHECK_MS);
    try {
      this.#settle(await this.#deploy(configuration, context), configuration);
      status.assign({ lastObservedGeneration: configuration.metadata.generation });
    } catch (error) {
      if (isConflict(error) || context.signal.aborted) throw error;
      const message = explain(error, configuration.spec.proxyServer.namespace, this.#hub.namespace);
      status.set({ type: 'ProxyServerDeployed', status: 'False', reason: 'NotYetDeployed', message });
      // A passing failure is no reason to rewrite every member's status.
      if (!sameJson(this.#outcome?.intent, intentOf(configuration))) {
        this.#settle(
          `The server is not deployed; see the ManagedProxyConfiguration ${CLUSTER_PROXY}`,
          configuration,
        );
      }
      throw error;
    }
  }

  async #deploy(configuration: ManagedProxyConfiguration, { status }: Context): Promise<Offer> {
    const { namespace, entrypoint } = configuration.spec.proxyServer;
    const earlier = status.value.namespace;
    if (earlier && (earlier !== namespace || !entrypoint)) {
      // The old server goes only when the hub can deploy the new one.
      if (entrypoint) await this.#hub.management.client.list(Secret, { namespace, metadataOnly: true });
      await removeServer(configuration, await this.#siteIn(earlier), this.#hub, status);
      status.assign({ namespace: undefined });
    }
    if (!entrypoint) {
      for (const type of ['ProxyServerDeployed', 'EntrypointReady']) {
        status.set({ type, status: 'False', reason: 'NoEntrypoint', message: NO_ENTRYPOINT });
      }
      return NO_ENTRYPOINT;
    }
    const site = await this.#siteIn(namespace);
    status.assign({ namespace });
    return deployServer(configuration, site, this.#hub, status);
  }

  async #siteIn(namespace: string): Promise<Site> {
    if (this.#site?.namespace !== namespace) {
      await this.#site?.scope.stop();
      this.#site = new Site(this.#scope, this.#hub.managementConfig, namespace, {
        onObject: () => this.#controller.enqueue(THE_ONE),
        onMember: (member) => this.#notify(member),
      });
      keepEnrolments(this.#site, this.#hub);
    }
    await this.#site.ready();
    return this.#site;
  }

  #settle(offer: Offer, configuration: ManagedProxyConfiguration): void {
    const outcome = { offer, intent: intentOf(configuration) };
    if (sameJson(outcome, this.#outcome)) return;
    this.#outcome = outcome;
    this.#notify();
  }

  #notify(member?: string): void {
    for (const listener of this.#listeners) listener(member);
  }
}

function intentOf({ metadata: { uid, generation, annotations } }: ManagedProxyConfiguration): unknown {
  return { uid, generation, annotations };
}

function explain(error: unknown, namespace: string, hubNamespace: string): string {
  if (!(error instanceof ApiError) || error.code !== 403 || namespace === PROXY_NAMESPACE) {
    return messageOf(error);
  }
  const command = `kubectl -n ${namespace} create rolebinding ${PROXY_MANAGER} --clusterrole=${PROXY_MANAGER} --serviceaccount=${hubNamespace}:fleetkeel-hub`;
  return `${error.message}. Make that namespace, and let the hub in: ${command}`;
}
