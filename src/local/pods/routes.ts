import type { ServicePort } from 'kubernetes-types/core/v1.js';
import type { Pod, Service } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { matchesLabels } from '../../kube/selectors.ts';
import { addressOf } from '../../testing/simulated-pod.ts';
import { loopbackAddressOf } from './names.ts';
import { ownContainerOf, portOf } from './own-pods.ts';

/** Its host is always a pod's loopback address. */
export interface Target {
  host: string;
  port: number;
}

/** A pod whose process runs. */
export interface Backend {
  pod: Pod;
  ready: boolean;
}

export function selects({ metadata, spec }: Service, pod: Pod): boolean {
  const matchLabels = spec?.selector ?? {};
  return (
    metadata.namespace === pod.metadata.namespace &&
    Object.keys(matchLabels).length > 0 &&
    matchesLabels({ matchLabels }, pod.metadata.labels)
  );
}

export function tcpPortsOf({ spec }: Service): ServicePort[] {
  return spec?.ports?.filter(({ protocol = 'TCP' }) => protocol === 'TCP') ?? [];
}

/** Decides where connections go. Each port of a Service takes its pods in turn. */
export class Routes {
  readonly #services: () => Service[];
  readonly #backends: () => Backend[];
  /** By a cached object, so that nothing is kept of a Service that has gone. */
  readonly #turns = new WeakMap<ServicePort, number>();

  constructor(services: () => Service[], backends: () => Backend[]) {
    this.#services = services;
    this.#backends = backends;
  }

  /** For a cluster IP or a pod's IP, the targets to try, in order. For any other host, none. */
  toAddress(host: string, port: number): Target[] {
    const service = this.#services().find(({ spec }) => spec?.clusterIP === host && host !== 'None');
    if (service) return this.toService(service, port);
    return this.#backends()
      .filter(({ pod }) => (pod.status?.podIP ?? addressOf(pod)) === host)
      .map(({ pod }) => ({ host: loopbackAddressOf(pod), port }));
  }

  toService(service: Service, port: number): Target[] {
    const servicePort = tcpPortsOf(service).find((candidate) => candidate.port === port);
    if (!servicePort) return [];
    const targets = this.#backends().flatMap(({ pod, ready }) => {
      const serves = service.spec?.publishNotReadyAddresses || (ready && !isBeingDeleted(pod));
      const targetPort = portOf(ownContainerOf(pod), servicePort.targetPort ?? port);
      if (!serves || !selects(service, pod) || targetPort === undefined) return [];
      return [{ host: loopbackAddressOf(pod), port: targetPort }];
    });
    const first = (this.#turns.get(servicePort) ?? 0) % (targets.length || 1);
    this.#turns.set(servicePort, first + 1);
    return [...targets.slice(first), ...targets.slice(0, first)];
  }
}
