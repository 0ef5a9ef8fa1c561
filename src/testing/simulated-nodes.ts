import type { NodeStatus } from 'kubernetes-types/core/v1.js';
import type { Client } from '../kube/client.ts';
import { valueAt } from '../kube/json.ts';
import { Lease, Node, Pod } from '../kube/kinds.ts';
import { isBeingDeleted, timestamp, typeMeta } from '../kube/object.ts';
import { findCondition } from '../runtime/conditions.ts';
import type { Connection } from '../runtime/connection.ts';
import { startController } from '../runtime/controller.ts';
import { startLoop } from '../runtime/loop.ts';
import type { Scope } from '../runtime/scope.ts';
import { simulatedPodStatus } from './simulated-pod.ts';

const HEARTBEAT_MS = 10_000;
const CAPACITY = { cpu: '16', memory: '64Gi', 'ephemeral-storage': '256Gi', pods: '250' };

/** Stands in for the kubelets of some nodes: it registers them, keeps them alive, and reports on their pods. */
export function simulateNodes(scope: Scope, cluster: Connection, count: number): void {
  const { client } = cluster;
  const { clock } = scope.services;
  const names = Array.from({ length: count }, (_, index) => `${client.name}-node${index + 1}`);

  const heartbeats = startLoop(scope, {
    name: 'node',
    async reconcile(name, { requeueAfter }) {
      // Also after a failure: backing off any further would get the node marked unreachable.
      requeueAfter(HEARTBEAT_MS);
      await register(client, name, clock.now());
      await renewLease(client, name, clock.now());
    },
  });
  for (const name of names) heartbeats.enqueue(name);

  startController(scope, {
    name: 'pod',
    cluster,
    for: cluster.informer(Pod),
    async reconcile(pod, { status }) {
      if (!names.includes(pod.spec?.nodeName ?? '')) return;
      if (!isBeingDeleted(pod)) status.assign(simulatedPodStatus(pod, status.value, timestamp(clock.now())));
      else if (pod.metadata.deletionGracePeriodSeconds !== 0) {
        await client.delete(Pod, pod.metadata, {
          gracePeriodSeconds: 0,
          preconditions: { uid: pod.metadata.uid },
        });
      }
    },
  });
}

async function register(client: Client, name: string, now: number): Promise<void> {
  const labels = {
    'fleetkeel.io/simulated': 'true',
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
  };
  const node =
    (await client.find(Node, { name })) ??
    (await client.create<Node>({ ...typeMeta(Node), metadata: { name, labels } }));
  if (findCondition(node.status, 'Ready')?.status === 'True') return;
  const version = String(valueAt(await client.request({ path: '/version' }), 'gitVersion'));
  await client.patch(
    Node,
    { name },
    { status: healthyStatus(version, timestamp(now)) },
    { subresource: 'status' },
  );
}

/** It has no address, so the API server has nowhere to dial for logs or exec, and says so. */
function healthyStatus(
  kubeletVersion: string,
  now: string,
): Omit<NodeStatus, 'nodeInfo'> & { nodeInfo: object } {
  const facts = {
    reason: 'Simulated',
    message: 'This node is simulated and runs nothing',
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  };
  const pressures = ['MemoryPressure', 'DiskPressure', 'PIDPressure'].map((type) => ({
    type,
    status: 'False',
    ...facts,
  }));
  return {
    capacity: CAPACITY,
    allocatable: CAPACITY,
    conditions: [...pressures, { type: 'Ready', status: 'True', ...facts }],
    nodeInfo: {
      kubeletVersion,
      operatingSystem: 'linux',
      osImage: 'simulated',
      containerRuntimeVersion: 'simulated://none',
    },
  };
}

async function renewLease(client: Client, name: string, now: number): Promise<void> {
  const spec = {
    holderIdentity: name,
    leaseDurationSeconds: 40,
    renewTime: timestamp(now).replace('Z', '.000000Z'),
  };
  await client.apply<Lease>(
    { ...typeMeta(Lease), metadata: { name, namespace: 'kube-node-lease' }, spec },
    { force: true },
  );
}
