import type { ContainerStatus } from 'kubernetes-types/core/v1.js';
import type { Client } from '../kube/client.ts';
import { messageOf, oneLine } from '../kube/errors.ts';
import { compareText, valueAt } from '../kube/json.ts';
import { Event, Pod } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/object.ts';
import type { LabelSelector } from '../kube/selectors.ts';
import { findCondition, type Condition } from '../runtime/conditions.ts';

const MOST_PODS = 3;
const MOST_EVENTS = 6;
const LOG_LINES = 15;
const LONGEST_LINE = 500;
const CALL = { timeoutMs: 10_000 };

export async function podsOf(client: Client, workload: KubeObject): Promise<Pod[]> {
  const labels = valueAt(workload, 'spec', 'selector') as LabelSelector;
  return (await client.list(Pod, { ...CALL, namespace: workload.metadata.namespace, labels })).items;
}

/** Why a workload may be stuck: its pods' state, events and last log lines. It never throws. */
export async function diagnose(
  client: Client,
  { apiVersion, kind, metadata }: KubeObject,
): Promise<string[]> {
  try {
    const workload = await client.get<KubeObject>({ apiVersion, kind }, metadata, CALL);
    const pods = await podsOf(client, workload);
    const unready = pods.filter((pod) => findCondition(pod.status, 'Ready')?.status !== 'True');
    const shown = (unready.length > 0 ? unready : pods).slice(0, MOST_PODS);
    const lines = [
      ...failuresOf(workload),
      ...(pods.length === 0 ? ['It has no pods', ...(await eventsOf(client, workload))] : []),
      ...(await Promise.all(shown.map((pod) => describePod(client, pod)))).flat(),
    ];
    return lines.map((line) => line.slice(0, LONGEST_LINE));
  } catch (error) {
    return [`Its state cannot be read: ${messageOf(error)}`];
  }
}

/** A quota or a pod security standard refuses a Deployment's pods here, and leaves no pod to look at. */
function failuresOf(workload: KubeObject): string[] {
  const conditions = (valueAt(workload, 'status', 'conditions') ?? []) as Condition[];
  return conditions
    .filter(({ type, status }) => type === 'ReplicaFailure' && status === 'True')
    .map(({ reason, message }) => `${reason}: ${oneLine(message)}`);
}

async function describePod(client: Client, pod: Pod): Promise<string[]> {
  const { phase, initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const containers = [...initContainerStatuses, ...containerStatuses];
  const claims = (pod.spec?.volumes ?? []).flatMap(({ persistentVolumeClaim }) => {
    const metadata = { namespace: pod.metadata.namespace, name: persistentVolumeClaim?.claimName ?? '' };
    return metadata.name ? [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata }] : [];
  });
  const details = await Promise.all([
    ...[pod, ...claims].map((object) => eventsOf(client, object)),
    ...containers.map((container) => lastLines(client, pod, container)),
  ]);
  return [
    `Pod ${pod.metadata.name} is ${phase ?? 'Pending'}`,
    ...[...containers.map(describeContainer), ...details.flat()].map((line) => `  ${line}`),
  ];
}

function describeContainer({ name, ready, restartCount, state = {}, lastState }: ContainerStatus): string {
  const ended = state.terminated ?? lastState?.terminated;
  const facts = [
    state.waiting && `waiting (${[state.waiting.reason, state.waiting.message].filter(Boolean).join(': ')})`,
    state.running && (ready ? 'ready' : 'running, but not ready'),
    ended && `last ended with ${ended.exitCode} (${ended.reason})`,
    restartCount > 0 && `restarts: ${restartCount}`,
  ];
  return oneLine(`Container ${name}: ${facts.filter(Boolean).join(', ')}`);
}

async function eventsOf(client: Client, { kind, metadata }: KubeObject): Promise<string[]> {
  const fields = `involvedObject.kind=${kind},involvedObject.name=${metadata.name}`;
  const { items } = await client.list(Event, { ...CALL, namespace: metadata.namespace, fields });
  return items
    .toSorted((left, right) => compareText(timeOf(left), timeOf(right)))
    .slice(-MOST_EVENTS)
    .map(({ type, reason, message }) => oneLine(`Event: ${type} ${reason}: ${message}`));
}

function timeOf({ lastTimestamp, eventTime }: Event): string {
  return lastTimestamp ?? eventTime ?? '';
}

async function lastLines(client: Client, { metadata }: Pod, container: ContainerStatus): Promise<string[]> {
  const { name, state, lastState } = container;
  if (state?.waiting && !lastState?.terminated) return [];
  const { namespace } = metadata;
  let text = '';
  try {
    const call = { namespace, name: metadata.name, container: name, tailLines: LOG_LINES };
    for await (const piece of client.logs({ ...call, signal: AbortSignal.timeout(CALL.timeoutMs) })) {
      text += piece;
    }
  } catch (error) {
    return [`The log of ${name} cannot be read: ${messageOf(error)}`];
  }
  const lines = text.split('\n').filter(Boolean);
  return lines.length > 0 ? [`Last log lines of ${name}:`, ...lines.map((line) => `  ${line}`)] : [];
}
