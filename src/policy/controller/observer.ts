import { ANNOTATIONS } from '../../api/admission/keys.ts';
import { WEBHOOK_PORT } from '../../api/admission/policy-server.ts';
import { holds } from '../../delivery/health.ts';
import { ApiError, messageOf, unlessNotFound } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import { Pod } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import { startLoop, type LoopContext } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { REPORT_PATH, serverReport, type ServerReport } from '../report.ts';
import { serialOf } from './certificates.ts';
import { revisionsIn } from './configuration.ts';
import { serverNameOf, type PolicyContext } from './context.ts';

/** What a ready pod said. Kubewarden's server is `silent`: it has no report, and loads nothing after its start. */
export type Sighting =
  | { report: ServerReport }
  | { silent: { configVersion: string | undefined } }
  | { unreachable: string };

interface Watched {
  sighting: Sighting | undefined;
  readySince: number;
  failures: number;
  refreshedAt: number;
}

const ASK_LIMIT_MS = 5000;
// The first pod's address takes a moment to reach the nodes' proxies.
const ROUTING_MS = 1500;
const FAILURES_BELIEVED = 3;
const MOST_REFRESHES = 4;
const INTERVAL_MS = { changing: 250, failing: 5000, steady: 60_000 };

/** The path at which the API server passes requests on to a pod's webhook port, which it must reach anyway. */
export function proxyPath({ metadata, spec }: Pod): string {
  const port =
    spec?.containers[0]?.env?.find(({ name }) => name === 'KUBEWARDEN_PORT')?.value ?? WEBHOOK_PORT;
  return `/api/v1/namespaces/${metadata.namespace}/pods/https:${metadata.name}:${Number(port)}/proxy`;
}

/** Asks servers' pods what they have loaded, and hurries the kubelet when their files are out of date. */
export class Observer {
  readonly #context: PolicyContext;
  readonly #scope: Scope;
  /** By server, then by pod. */
  readonly #watched = new Map<string, Map<string | undefined, Watched>>();
  readonly #changingSince = new Map<string, number>();
  readonly #listeners: ((server: string) => void)[] = [];

  constructor(scope: Scope, context: PolicyContext) {
    this.#scope = scope;
    this.#context = context;
    const loop = startLoop(scope, {
      name: 'policy-observer',
      waitFor: context.caches,
      reconcile: (server, run) => this.#observe(server, run),
    });
    for (const cache of [context.pods, context.configMaps, context.secrets]) {
      cache.subscribe(scope, ({ object }) => serverNameOf(object) && loop.enqueue(serverNameOf(object)));
    }
  }

  onChange(listener: (server: string) => void): void {
    this.#listeners.push(listener);
  }

  /** Those that the Service sends requests to. */
  readyPods(server: string): Pod[] {
    return this.#context.podsOf(server).filter((pod) => !isBeingDeleted(pod) && holds(pod.status, 'Ready'));
  }

  /** One for each ready pod. Undefined until all have been asked. */
  sightings(server: string): Sighting[] | undefined {
    const all = this.readyPods(server).map(
      ({ metadata }) => this.#watched.get(server)?.get(metadata.uid)?.sighting,
    );
    return all.every((sighting) => sighting !== undefined) ? all : undefined;
  }

  async #observe(server: string, { requeueAfter }: LoopContext): Promise<void> {
    const now = this.#scope.services.clock.now();
    const [before, pods] = [this.sightings(server), this.readyPods(server)];
    const earlier = this.#watched.get(server);
    const fresh = (): Watched => ({ sighting: undefined, readySince: now, failures: 0, refreshedAt: now });
    const watched = new Map(pods.map(({ metadata: { uid } }) => [uid, earlier?.get(uid) ?? fresh()]));
    if (pods.length === 0) return void this.#watched.delete(server);
    this.#watched.set(server, watched);
    const wait = Math.min(...[...watched.values()].map(({ readySince }) => readySince)) + ROUTING_MS - now;
    if (wait > 0) return requeueAfter(wait);

    const paces = await Promise.all(
      pods.map((pod) => this.#look(server, pod, watched.get(pod.metadata.uid) ?? fresh())),
    );
    if (!sameJson(before, this.sightings(server))) for (const listener of this.#listeners) listener(server);
    if (!paces.includes('changing')) {
      this.#changingSince.delete(server);
      return requeueAfter(paces.includes('failing') ? INTERVAL_MS.failing : INTERVAL_MS.steady);
    }
    const since = this.#changingSince.get(server) ?? now;
    this.#changingSince.set(server, since);
    requeueAfter(Math.min(INTERVAL_MS.changing + (now - since) / 8, INTERVAL_MS.failing));
  }

  async #look(server: string, pod: Pod, watched: Watched): Promise<keyof typeof INTERVAL_MS> {
    const sighting = await this.#ask(pod);
    watched.failures = 'unreachable' in sighting ? watched.failures + 1 : 0;
    if (watched.failures === 0 || watched.failures >= FAILURES_BELIEVED) watched.sighting = sighting;
    if (!('report' in sighting)) return watched.failures > 0 ? 'changing' : 'steady';

    const { configMaps, secrets } = this.#context;
    const { policies, certificate } = sighting.report;
    const configMap = configMaps.get(this.#context.at(server));
    const serial = serialOf(secretText(secrets.get(this.#context.at(server)), 'tls.crt'));
    const revisions = new Map(Object.entries(policies).map(([id, { revision }]) => [id, revision]));
    const isBehind =
      certificate !== serial ||
      !sameJson(Object.fromEntries(revisions), Object.fromEntries(revisionsIn(configMap)));
    if (configMap) {
      await this.#refresh(
        pod,
        watched,
        [configMap.metadata.resourceVersion ?? '', serial?.slice(-8) ?? ''],
        isBehind,
      );
    }

    const states = Object.values(policies).map(({ state }) => state);
    if (isBehind || states.includes('loading')) return 'changing';
    return states.includes('failed') ? 'failing' : 'steady';
  }

  async #ask(pod: Pod): Promise<Sighting> {
    try {
      const action = `reach the pod ${pod.metadata.name}`;
      const answer = await this.#context.client.request({
        path: proxyPath(pod) + REPORT_PATH,
        timeoutMs: ASK_LIMIT_MS,
        action,
      });
      return { report: serverReport.parse(answer) };
    } catch (error) {
      // A 404 with a reason is the API server's own, for a pod that has gone.
      const isSilent = error instanceof ApiError && error.code === 404 && error.reason === '';
      return isSilent
        ? { silent: { configVersion: pod.metadata.labels?.[ANNOTATIONS.configVersion] } }
        : { unreachable: messageOf(error) };
    }
  }

  /**
   * The kubelet updates a pod's files once a minute, or when the pod changes. It may see that change before the
   * ConfigMap's, so it is told again a few times.
   */
  async #refresh(
    pod: Pod,
    watched: Watched,
    [version, serial]: [string, string],
    isBehind: boolean,
  ): Promise<void> {
    const { annotations, labels, uid } = pod.metadata;
    const [lastVersion = labels?.[ANNOTATIONS.configVersion], lastSerial, count = 0] =
      annotations?.[ANNOTATIONS.refresh]?.split('/') ?? [];
    const now = this.#scope.services.clock.now();
    const isNew = lastVersion !== version || (isBehind && lastSerial !== serial);
    const isDue =
      isBehind && Number(count) < MOST_REFRESHES && now - watched.refreshedAt >= 1000 * 2 ** Number(count);
    if (!isNew && !isDue) return;
    watched.refreshedAt = now;
    const metadata = {
      uid,
      annotations: { [ANNOTATIONS.refresh]: `${version}/${serial}/${isNew ? 1 : Number(count) + 1}` },
    };
    // A policy may forbid this, and then the kubelet takes its time.
    await unlessNotFound(this.#context.client.patch(Pod, pod.metadata, { metadata })).catch(
      (error: unknown) => this.#scope.services.log.warn(messageOf(error)),
    );
  }
}
