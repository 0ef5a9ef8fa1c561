import type { KubeadmControlPlane } from '../../api/kubeadm/control-plane.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import type { Member } from './health.ts';

// What the plan is made from, and what it can ask for.

export interface Replica {
  machine: Machine;
  /** Why it must be replaced. */
  outdated: string | undefined;
  /** What is wrong with its static pods or its etcd member, as seen just now. */
  problem: string | undefined;
}

export interface Situation {
  controlPlane: KubeadmControlPlane;
  isInitialized: boolean;
  /** Oldest first. */
  replicas: Replica[];
  /** Why they are not known, if they are not. Undefined with external etcd. */
  members: Member[] | string | undefined;
  /** The names of the control plane's Nodes that are ready. */
  readyNodes: string[];
  failureDomains: string[];
  now: number;
}

/** One attempt to replace an unhealthy Machine, as the annotations store it. */
export interface Remediation {
  machine: string;
  timestamp: string;
  retryCount: number;
}

export type Step =
  | { action: 'rest' }
  | { action: 'wait'; why: string }
  | { action: 'create'; failureDomain: string | undefined }
  | { action: 'delete'; machine: Machine; remediation?: Remediation }
  /** Removes the member, if there is one, and then lets the deletion of the Machine, if there is one, go on. */
  | { action: 'release'; machine?: Machine; member?: Member | undefined };

export function wait(why: string): Step {
  return { action: 'wait', why };
}

export function hasStackedEtcd({ spec }: KubeadmControlPlane): boolean {
  return !spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external;
}

export function nameOf({ machine }: Replica): string {
  return `Machine ${machine.metadata.name}`;
}
