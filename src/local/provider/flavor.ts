import type { Cluster } from '../../api/lifecycle/cluster.ts';
import type { Endpoint } from '../../api/lifecycle/fields.ts';
import type { Machine } from '../../api/lifecycle/machine.ts';
import { LocalCluster } from '../../api/local/local-cluster.ts';
import type { LocalMachine } from '../../api/local/local-machine.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { idOf } from './names.ts';

/** Nothing reports that a process has ended, so each object is looked at this often. */
export const CHECK_MS = 2000;
export const STARTING_CHECK_MS = 300;

export interface Address {
  endpoint: Required<Endpoint>;
  /** The way there from the host, if that is another. */
  clientUrl?: string;
}

export interface MachineReport {
  /** Why it is not ready. A `final` one lasts until someone else acts. */
  problem?: { reason: string; message: string; final?: boolean };
  ip?: string;
}

/** A LocalMachine that is ready to be made: its cluster has an address, and its Machine has bootstrap data. */
export interface MachineOrder {
  local: LocalMachine;
  machine: Machine;
  cluster: Cluster;
  signal: AbortSignal;
}

/** What differs between a sandbox with simulated nodes and one with machines. Every step can be repeated. */
export interface Flavor {
  name: 'sandbox' | 'machines';
  openEndpoint(id: string, cluster: Cluster): Promise<Address>;
  closeEndpoint(id: string): Promise<void>;
  /** Takes the next step, and does not wait for a slow one. */
  runMachine(order: MachineOrder): Promise<MachineReport>;
  removeMachine(local: LocalMachine, cluster: Cluster | undefined): Promise<void>;
  /** For a paused cluster: these make nothing new, but bring back what `down` has stopped. */
  resumeEndpoint?(id: string): Promise<void>;
  resumeMachine?(local: LocalMachine, signal: AbortSignal): Promise<void>;
}

/** For an object that needs the other kind of sandbox. */
export function wrongFlavor(here: Flavor['name']): TerminalError {
  const [has, other] =
    here === 'sandbox'
      ? ['simulated nodes, and this cluster needs machines', 'up --machines']
      : ['machines, and this cluster needs simulated nodes', 'up'];
  return new TerminalError(
    'WrongFlavor',
    `This sandbox has ${has}. Delete the cluster and create it with --flavor ${here}, or use a sandbox from "fleetkeel ${other}"`,
  );
}

/** The id of a Cluster's LocalCluster. */
export function endpointIdOf({ metadata, spec }: Cluster): string {
  const { kind, name = '' } = spec.infrastructureRef ?? {};
  if (kind === LocalCluster.kind) return idOf({ ...metadata, name });
  throw new TerminalError(
    'NotLocal',
    `The infrastructureRef of Cluster ${metadata.name} must name a LocalCluster`,
  );
}
