import type { Container } from 'kubernetes-types/core/v1.js';
import { DEFAULT_IMAGE } from '../../api/package.ts';
import type { Pod } from '../../kube/kinds.ts';
import { isBroken } from '../../testing/simulated-pod.ts';

const REPOSITORY = repositoryOf(DEFAULT_IMAGE);

/** Whether a pod is to run for real. With an image that fails to pull it never starts, which is simulated. */
export function isOwnPod({ spec }: Pod): boolean {
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  return containers.some(hasOwnImage) && !containers.some(isBroken);
}

export function hasOwnImage({ image = '' }: Container): boolean {
  return repositoryOf(image) === REPOSITORY;
}

/** The container that runs, and whose status says so if the pod cannot. Those beside it are simulated. */
export function ownContainerOf({ spec }: Pod): Container {
  return spec?.containers.find(hasOwnImage) ?? spec?.containers[0] ?? { name: '' };
}

/** A port's number, given that or its name. */
export function portOf({ ports }: Container, port: number | string): number | undefined {
  return typeof port === 'number' ? port : ports?.find(({ name }) => name === port)?.containerPort;
}

function repositoryOf(image: string): string {
  return image.replace(/(:[^/:@]*)?(@.*)?$/, '');
}
