import type { NodeStatus } from 'kubernetes-types/core/v1.js';
import { Node } from '../kube/kinds.ts';
import { timestamp, typeMeta } from '../kube/object.ts';

export const SIMULATED = { 'fleetkeel.io/simulated': 'true' };

const CAPACITY = { cpu: '16', memory: '64Gi', 'ephemeral-storage': '256Gi', pods: '250' };

export interface NodeFacts {
  /** Its kubelet's. */
  version: string;
  now: number;
  providerID?: string;
  labels?: Record<string, string>;
}

/** A healthy Node. It has no address, so the API server has nowhere to dial for logs or exec, and says so. */
export function simulatedNode(name: string, { version, now, providerID, labels }: NodeFacts): Node {
  const facts = {
    reason: 'Simulated',
    message: 'This node is simulated and runs nothing',
    lastHeartbeatTime: timestamp(now),
    lastTransitionTime: timestamp(now),
  };
  const pressures = ['MemoryPressure', 'DiskPressure', 'PIDPressure'].map((type) => ({
    type,
    status: 'False',
    ...facts,
  }));
  const nodeInfo = {
    kubeletVersion: version,
    operatingSystem: 'linux',
    osImage: 'simulated',
    containerRuntimeVersion: 'simulated://none',
  };
  return {
    ...typeMeta(Node),
    metadata: {
      name,
      labels: { ...SIMULATED, 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels },
    },
    spec: { providerID },
    status: {
      capacity: CAPACITY,
      allocatable: CAPACITY,
      conditions: [...pressures, { type: 'Ready', status: 'True', ...facts }],
      nodeInfo: nodeInfo as NodeStatus['nodeInfo'],
    },
  };
}
