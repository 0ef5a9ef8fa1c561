import { createHash } from 'node:crypto';
import type {
  Container,
  ContainerState,
  ContainerStatus,
  PodCondition,
  PodStatus,
} from 'kubernetes-types/core/v1.js';
import type { Pod } from '../kube/kinds.ts';

/**
 * What a kubelet would report if all went well. A Job's pod succeeds at once and any other stays Ready,
 * except that an image tagged `broken` fails to pull, so that failures can be tried too.
 */
export function simulatedPodStatus(pod: Pod, current: PodStatus, now: string): PodStatus {
  if (current.phase === 'Succeeded' || current.phase === 'Failed') return current;
  const { containers = [], initContainers } = pod.spec ?? {};
  const startTime = current.startTime ?? now;
  const isStuck = [...containers, ...(initContainers ?? [])].some(isBroken);
  const isJob = pod.metadata.ownerReferences?.some(({ kind }) => kind === 'Job') ?? false;
  const isReady = !isStuck && !isJob;

  function statusOf(container: Container, finishes: boolean): ContainerStatus {
    const { name, image = '' } = container;
    const state = isStuck ? waiting(container) : started(finishes, startTime);
    return {
      name,
      image,
      imageID: '',
      restartCount: 0,
      // The server adds it, and without it the stored status would never equal this one.
      lastState: {},
      state,
      ready: isReady,
      started: state.running !== undefined,
    };
  }

  const facts = { Initialized: true, ContainersReady: isReady, Ready: isReady };
  const podIP = current.podIP ?? addressOf(pod);
  return {
    ...current,
    phase: isStuck ? 'Pending' : isJob ? 'Succeeded' : 'Running',
    startTime,
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: withFacts(current.conditions ?? [], facts, now),
    initContainerStatuses: initContainers?.map((container) =>
      statusOf(container, isJob || container.restartPolicy !== 'Always'),
    ),
    containerStatuses: containers.map((container) => statusOf(container, isJob)),
  };
}

export function isBroken({ image = '' }: Container): boolean {
  return image.endsWith(':broken');
}

function waiting(container: Container): ContainerState {
  if (!isBroken(container)) return { waiting: { reason: 'PodInitializing' } };
  return { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${container.image}"` } };
}

function started(finishes: boolean, at: string): ContainerState {
  if (!finishes) return { running: { startedAt: at } };
  return { terminated: { exitCode: 0, reason: 'Completed', startedAt: at, finishedAt: at } };
}

export function withFacts(
  conditions: PodCondition[],
  facts: Record<string, boolean>,
  now: string,
): PodCondition[] {
  const stated = Object.entries(facts).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const before = conditions.find((condition) => condition.type === type);
    return before?.status === status
      ? before
      : { type, status, lastProbeTime: null, lastTransitionTime: now };
  });
  return [...conditions.filter(({ type }) => !(type in facts)), ...(stated as PodCondition[])];
}

/** No interface has it; it lets EndpointSlices list the pod. */
export function addressOf({ metadata }: Pod): string {
  const [second = 0, third, fourth = 0] = createHash('sha256')
    .update(metadata.uid ?? '')
    .digest();
  return `10.${128 + (second % 128)}.${third}.${1 + (fourth % 254)}`;
}
