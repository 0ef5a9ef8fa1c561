import { join } from 'node:path';
import { z } from 'zod';
import { freePort } from '../../testing/ports.ts';
import { Processes } from '../processes.ts';
import { readRecord } from '../record.ts';
import { Records } from './records.ts';

// These are stored formats: later releases must still read them.

const endpointRecord = z.object({
  /** On the host's loopback. */
  port: z.int(),
  /** Its address in the machines' network. */
  slot: z.int().optional(),
});

const planeRecord = z.object({
  /** The one that was last started on its data. */
  version: z.string(),
});

const machineRecord = z.object({
  /** The id of its LocalCluster. */
  cluster: z.string(),
  slot: z.int(),
  version: z.string(),
  state: z.enum(['new', 'bootstrapped', 'killed']),
  /** The run of the machines' network in which it was last seen running. */
  seenIn: z.string().optional(),
});
export type MachineRecord = z.output<typeof machineRecord>;

/** The sandbox in which the provider makes clusters. */
export class Site {
  readonly home: string;
  /** Holds all that the provider makes, but for machines' disks and processes' logs. */
  readonly folder: string;
  readonly processes: Processes;
  readonly endpoints: Records<z.output<typeof endpointRecord>>;
  readonly planes: Records<z.output<typeof planeRecord>>;
  readonly machines: Records<MachineRecord>;

  constructor(home: string) {
    this.home = home;
    this.folder = join(home, 'provided');
    this.processes = new Processes(home);
    this.endpoints = new Records(join(this.folder, 'endpoints'), endpointRecord);
    this.planes = new Records(join(this.folder, 'planes'), planeRecord);
    this.machines = new Records(join(this.folder, 'machines'), machineRecord);
  }

  /** Not one of those either that are only free while their server is stopped. */
  async freePort(): Promise<number> {
    const { ports, members } = await readRecord(this.home);
    return freePort([
      ...Object.values(ports),
      ...[...members, ...this.endpoints.list()].map(({ port }) => port),
    ]);
  }
}
