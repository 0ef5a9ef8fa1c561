import type { ContainerStatus } from 'kubernetes-types/core/v1.js';
import type { Work } from '../../api/work/work.ts';
import { conditionIn, holds } from '../../delivery/health.ts';
import type { Client } from '../../kube/client.ts';
import { valueAt } from '../../kube/json.ts';
import { Event, Pod } from '../../kube/kinds.ts';
import { isBeingDeleted, type UntypedObject } from '../../kube/object.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import { jobFailureIn, replicasIn } from '../workloads.ts';
import type { Stop } from './answer.ts';

const MOST_PODS = 200;
const PULL_FAILURES = new Set(['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull']);
const STARTING = new Set(['ContainerCreating', 'PodInitializing']);

const stop = (reason: string, cause: string, fix: string): Stop => ({ step: 'pods', reason, cause, fix });

/** What an unhealthy copy's own status says, as its Work reports it. */
export function fromStatus(work: Work): Stop {
  const { status } = work.status?.manifestStatuses?.[0] ?? {};
  if (holds(status, 'ReplicaFailure')) {
    return podsRefused(String(conditionIn(status, 'ReplicaFailure')?.message));
  }
  const failure = jobFailureIn(work);
  if (failure) {
    return stop(
      'JobFailed',
      failure,
      'Read its logs on the member; to run it again, delete it and apply it again',
    );
  }

  const replicas = replicasIn(work);
  const said =
    conditionIn(status, 'Ready')?.message ??
    (typeof status?.phase === 'string' ? `Its phase is ${status.phase}` : undefined);
  const cause = replicas
    ? `Its rollout is not over; ${replicas.ready} of ${replicas.wanted} replicas are ready`
    : `Its copy is not healthy${typeof said === 'string' ? `: ${said}` : ''}`;
  return stop(
    'NotHealthy',
    cause,
    'If this lasts, describe it on the member; "fleetkeel kubeconfig MEMBER" gives access',
  );
}

function podsRefused(message: string): Stop {
  return {
    step: 'admission',
    reason: 'PodsDenied',
    cause: `Its pods are refused: ${message}`,
    fix: "Change the pod template, or the member's admission policy or quota",
  };
}

/** What is wrong with a workload's pods, asked of its member. Undefined if they show nothing. */
export async function fromPods(member: Client, manifest: UntypedObject): Promise<Stop | undefined> {
  const copy = await member.find<UntypedObject>(manifest, manifest.metadata);
  if (!copy) return undefined;
  const pods = (await podsOf(member, copy)).filter(
    (pod) => !isBeingDeleted(pod) && pod.status?.phase !== 'Succeeded',
  );
  const [found] = pods.flatMap((pod) => troubleOf(pod) ?? []);
  if (found) return found;

  const unready = pods.find(({ status }) => !holds(status, 'Ready'));
  const warning = await lastWarningOn(member, unready ?? copy);
  if (!warning) return undefined;
  if (warning.reason === 'FailedCreate') return podsRefused(warning.message ?? '');
  const subject = unready ? `The pod ${unready.metadata.name}` : 'It';
  return stop(
    'PodNotReady',
    `${subject} is not ready: ${warning.message}`,
    'Mend what that names. If it is a ConfigMap or a Secret, propagateDeps: true in the policy brings it along',
  );
}

async function podsOf(member: Client, copy: UntypedObject): Promise<Pod[]> {
  if (copy.kind === Pod.kind) return [copy];
  const selector = valueAt(copy, 'spec', 'selector');
  if (!selector) return [];
  const labels = (
    copy.kind === 'ReplicationController' ? { matchLabels: selector } : selector
  ) as LabelSelector;
  for await (const { items } of member.pages(Pod, {
    namespace: copy.metadata.namespace,
    labels,
    pageSize: MOST_PODS,
  })) {
    return items;
  }
  return [];
}

function troubleOf({ metadata, status }: Pod): Stop | undefined {
  const scheduled = conditionIn(status, 'PodScheduled');
  if (scheduled?.status === 'False') {
    return stop(
      'PodUnschedulable',
      `No node can take its pods: ${String(scheduled.message)}`,
      "Change the pods' requests, node selector or tolerations, or add nodes to the member",
    );
  }
  const [trouble] = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].flatMap(
    (container) => troubleIn(container, metadata.name) ?? [],
  );
  return trouble;
}

function troubleIn({ name, image, state, lastState }: ContainerStatus, pod: string): Stop | undefined {
  const { reason, message } = state?.waiting ?? {};
  if (!reason || STARTING.has(reason)) return undefined;
  const said = message ? `: ${message}` : '';
  if (PULL_FAILURES.has(reason)) {
    return stop(
      'ImagePullFailed',
      `The image ${image} cannot be pulled${said}`,
      'Correct its name or tag, or give the pods a pull secret for its registry',
    );
  }
  if (reason === 'CrashLoopBackOff') {
    const { exitCode, reason: ending } = lastState?.terminated ?? {};
    const last = exitCode === undefined ? '' : `, last with exit code ${exitCode} (${ending})`;
    return stop(
      'CrashLoop',
      `The container ${name} keeps ending${last}`,
      `Read its log on the member: kubectl logs ${pod} -c ${name} --previous`,
    );
  }
  return stop(
    'ContainerCannotStart',
    `The container ${name} cannot start (${reason})${said}`,
    'If it lacks a ConfigMap or a Secret, propagateDeps: true in the policy brings that along',
  );
}

const timeOf = (event: Event): number =>
  Date.parse(event.lastTimestamp ?? event.metadata.creationTimestamp ?? '');

async function lastWarningOn(member: Client, { metadata }: Pod | UntypedObject): Promise<Event | undefined> {
  const fields = `type=Warning,involvedObject.uid=${metadata.uid}`;
  const { items } = await member.list(Event, { namespace: metadata.namespace, fields });
  return items.toSorted((left, right) => timeOf(right) - timeOf(left))[0];
}
