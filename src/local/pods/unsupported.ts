import type { Container, Volume } from 'kubernetes-types/core/v1.js';
import type { Pod } from '../../kube/kinds.ts';
import { hasOwnImage, ownContainerOf } from './own-pods.ts';

const VOLUME_TYPES = ['secret', 'configMap', 'emptyDir', 'projected', 'downwardAPI'];
const PROJECTIONS = ['secret', 'configMap', 'downwardAPI', 'serviceAccountToken'];

/** Names what a pod asks for that a plain process cannot be given. */
export function unsupportedIn(pod: Pod): string[] {
  const { containers = [], initContainers = [], activeDeadlineSeconds } = pod.spec ?? {};
  const container = ownContainerOf(pod);
  const { postStart, preStop } = container.lifecycle ?? {};
  return [
    ...present({
      "several containers of Fleetkeel's image": containers.filter(hasOwnImage).length > 1,
      "an init container of Fleetkeel's image": initContainers.some(hasOwnImage),
      activeDeadlineSeconds,
      command: container.command?.length,
      workingDir: container.workingDir,
      volumeDevices: container.volumeDevices?.length,
      resourceFieldRef: container.env?.some(({ valueFrom }) => valueFrom?.resourceFieldRef),
      fileKeyRef: container.env?.some(({ valueFrom = {} }) => 'fileKeyRef' in valueFrom),
      subPathExpr: container.volumeMounts?.some(({ subPathExpr }) => subPathExpr),
      'lifecycle.postStart': postStart,
      'lifecycle.preStop other than sleep': preStop && !preStop.sleep,
    }),
    ...inProbes(container),
    ...mountedVolumesOf(pod).flatMap((volume) =>
      inVolume(volume).map((what) => `${what} in volume ${volume.name}`),
    ),
  ];
}

export function mountedVolumesOf(pod: Pod): Volume[] {
  const { volumeMounts = [] } = ownContainerOf(pod);
  return pod.spec?.volumes?.filter(({ name }) => volumeMounts.some((mount) => mount.name === name)) ?? [];
}

function inProbes(container: Container): string[] {
  return (['startupProbe', 'readinessProbe', 'livenessProbe'] as const).flatMap((type) => {
    const { exec, grpc, httpGet, tcpSocket } = container[type] ?? {};
    const fields = { exec, grpc, 'httpGet.host': httpGet?.host, 'tcpSocket.host': tcpSocket?.host };
    return present(fields).map((field) => `${type}.${field}`);
  });
}

function inVolume({ name: _name, ...source }: Volume): string[] {
  const projections = source.projected?.sources ?? [];
  const fields = [source, ...projections].flatMap(({ downwardAPI }) => downwardAPI?.items ?? []);
  return [
    ...Object.keys(source).filter((type) => !VOLUME_TYPES.includes(type)),
    ...projections.flatMap(Object.keys).filter((type) => !PROJECTIONS.includes(type)),
    ...present({ resourceFieldRef: fields.some(({ resourceFieldRef }) => resourceFieldRef) }),
  ];
}

function present(fields: Record<string, unknown>): string[] {
  return Object.keys(fields).filter((name) => fields[name]);
}
