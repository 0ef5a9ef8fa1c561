import type { Container } from 'kubernetes-types/core/v1.js';
import { LABELS } from '../../api/admission/keys.ts';
import { DEFAULT_IMAGE } from '../../api/package.ts';
import type { Pod } from '../../kube/kinds.ts';
import { isBroken } from '../../testing/simulated-pod.ts';

const REPOSITORY = repositoryOf(DEFAULT_IMAGE);

/** Whether a pod is to run for real. With an image that fails to pull it never starts, which is simulated. */
export function isOwnPod(pod: Pod): boolean {
  const { spec } = pod;
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  return (containers.some(hasOwnImage) || isForeignPolicyServer(pod)) && !containers.some(isBroken);
}

/** Simulating it would report a server as ready that can answer nothing. It is taken, so that its status can say why. */
export function isForeignPolicyServer({ metadata: { labels = {} }, spec }: Pod): boolean {
  return (
    labels[LABELS.component] === 'policy-server' &&
    LABELS.server in labels &&
    !spec?.containers.some(hasOwnImage)
  );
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
