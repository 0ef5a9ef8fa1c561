import type {
  Container,
  ContainerState,
  ContainerStateTerminated,
  ContainerStatus,
  PodStatus,
} from 'kubernetes-types/core/v1.js';
import type { Pod } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { addressOf, withFacts } from '../../testing/simulated-pod.ts';
import { hasOwnImage, ownContainerOf } from './own-pods.ts';

const FIRST_RESTART_MS = 1000;
const LONGEST_RESTART_MS = 60_000;

/** What is known of the container that runs. It is `terminated` only if it will not run again. */
export interface ContainerFacts {
  state: ContainerState;
  lastExit: ContainerStateTerminated | undefined;
  restartCount: number;
  started: boolean;
  ready: boolean;
}

export function restarts(pod: Pod, hasFailed: boolean): boolean {
  const { restartPolicy = 'Always' } = pod.spec ?? {};
  return !isBeingDeleted(pod) && (restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && hasFailed));
}

/** The wait before the next start doubles with each run, and starts over after a long one. */
export function restartDelay(lastDelayMs: number, ranForMs: number): number {
  if (ranForMs >= 2 * LONGEST_RESTART_MS) return FIRST_RESTART_MS;
  return Math.min(Math.max(FIRST_RESTART_MS, 2 * lastDelayMs), LONGEST_RESTART_MS);
}

/** What the stored status comes to now. If it says that a process runs, that one has ended with its node. */
export function resumedFacts(pod: Pod, now: string): ContainerFacts {
  const { name } = ownContainerOf(pod);
  const stored = pod.status?.containerStatuses?.find((status) => status.name === name);
  const { running, terminated } = stored?.state ?? {};
  const lost = running && {
    exitCode: 255,
    reason: 'Unknown',
    message: 'Its node stopped',
    startedAt: running.startedAt,
    finishedAt: now,
  };
  const final = terminated ?? (restarts(pod, true) ? undefined : lost);
  return {
    state: final ? { terminated: final } : { waiting: { reason: 'ContainerCreating' } },
    lastExit: (final ? undefined : lost) ?? stored?.lastState?.terminated,
    restartCount: stored?.restartCount ?? 0,
    started: false,
    ready: false,
  };
}

/** A pod's status, given its real container. Containers of other images are simulated, and end when that one does. */
export function podStatus(pod: Pod, current: PodStatus, facts: ContainerFacts, now: string): PodStatus {
  const { containers = [], initContainers, readinessGates = [] } = pod.spec ?? {};
  const { state, lastExit, restartCount, started, ready } = facts;
  const own = ownContainerOf(pod);
  const startTime = current.startTime ?? now;
  const podIP = current.podIP ?? addressOf(pod);

  function statusOf(container: Container, finishes: boolean): ContainerStatus {
    const { name, image = '' } = container;
    const common = { name, image, imageID: '', restartCount: 0, lastState: {} };
    if (name === own.name) {
      return { ...common, state, lastState: { terminated: lastExit }, restartCount, started, ready };
    }
    if (hasOwnImage(container)) return { ...common, state, started: false, ready: false };
    const pretended = finishes
      ? { terminated: { exitCode: 0, reason: 'Completed', startedAt: startTime, finishedAt: startTime } }
      : { running: { startedAt: startTime } };
    return { ...common, state: pretended, started: !finishes, ready: !state.terminated };
  }

  const passesGates = readinessGates.every(({ conditionType }) =>
    current.conditions?.some(({ type, status }) => type === conditionType && status === 'True'),
  );
  const conditions = { Initialized: true, ContainersReady: ready, Ready: ready && passesGates };
  const hasEnded = state.terminated !== undefined;
  return {
    ...current,
    phase: phaseOf(facts),
    startTime,
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: withFacts(current.conditions ?? [], conditions, now),
    initContainerStatuses: initContainers?.map((container) =>
      statusOf(container, hasEnded || container.restartPolicy !== 'Always'),
    ),
    containerStatuses: containers.map((container) => statusOf(container, hasEnded)),
  };
}

function phaseOf({ state, lastExit }: ContainerFacts): string {
  if (state.terminated) return state.terminated.exitCode === 0 ? 'Succeeded' : 'Failed';
  return state.running || lastExit ? 'Running' : 'Pending';
}
