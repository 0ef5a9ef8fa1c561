import { join } from 'node:path';
import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { hasAnnotation } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS, LABELS } from '../../api/lifecycle/keys.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { Secret } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import type { Lifecycle } from '../../lifecycle/context.ts';
import { partsOf } from '../../lifecycle/controller.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { addressesOf } from '../machines/addresses.ts';
import { API_PORT } from '../machines/kubeadm.ts';
import type { Backend } from './balancer.ts';
import { advanceBootstrap, BOOTSTRAP_LOG, handOverBootstrap, SENTINEL } from './bootstrap.ts';
import { parseCloudConfig, refusal, type CloudConfig } from './cloud-config.ts';
import { Endpoints } from './endpoints.ts';
import { endpointIdOf, wrongFlavor, type Flavor, type MachineOrder, type MachineReport } from './flavor.ts';
import { Hosts } from './hosts.ts';
import { idOf, providerIdOf } from './names.ts';
import type { MachineRecord, Site } from './site.ts';
import { freeSlot, MACHINE_SLOTS } from './slots.ts';
import { bare } from './versions.ts';

type Problem = MachineReport['problem'];

/** An endpoint is a balancer, and a machine is a real one that runs its bootstrap data. */
export function machinesFlavor(site: Site, lifecycle: Lifecycle): Flavor {
  const { client, clock, scope } = lifecycle;
  const [endpoints, hosts] = [new Endpoints(site, clock), new Hosts(scope, site)];
  const machines = lifecycle.informer(Machine);

  /** One that is being deleted is about to lose its etcd member, so it serves only while no other can. */
  function backendsOf(cluster: Cluster): Backend[] {
    const port = cluster.spec.clusterNetwork?.apiServerPort ?? API_PORT;
    const all = partsOf(machines, cluster.metadata).flatMap((machine) => {
      const record = site.machines.get(
        idOf({ ...machine.metadata, name: machine.spec.infrastructureRef.name }),
      );
      const serves = machine.metadata.labels?.[LABELS.controlPlane] !== undefined;
      return record && serves ? [{ ...record, stays: !isBeingDeleted(machine) }] : [];
    });
    const hasSuccessor = all.some(({ stays, state }) => stays && state === 'bootstrapped');
    const chosen = all.filter(({ stays }) => stays || !hasSuccessor).toSorted((a, b) => a.slot - b.slot);
    return chosen.map(({ slot }) => ({ host: addressesOf(slot).ip, port }));
  }

  async function readCloudConfig({ local, machine }: MachineOrder, ip: string): Promise<CloudConfig> {
    const name = machine.spec.bootstrap.dataSecretName;
    if (!name) throw wrongFlavor('machines');
    const secret = await client.get(Secret, { namespace: machine.metadata.namespace, name });
    const format = secretText(secret, 'format') ?? 'cloud-config';
    if (format !== 'cloud-config') throw refusal(`its format is ${format}, and not cloud-config`);
    const instance = { hostname: local.metadata.name, ip, providerID: providerIdOf(local.metadata) };
    return parseCloudConfig(secretText(secret, 'value') ?? '', instance);
  }

  /** Nothing is booted for data that could not be run. */
  async function admit(order: MachineOrder): Promise<MachineRecord> {
    const { local, machine, cluster } = order;
    const version = bare(machine.spec.version ?? '');
    if (!/^1\.\d+\.\d+$/.test(version)) {
      const message = `The spec.version of Machine ${machine.metadata.name} must be a release, such as v1.34.3`;
      throw new TerminalError('UnsupportedVersion', message);
    }
    if (local.spec.providerID) {
      const message = `This sandbox has no machine ${local.spec.providerID}; delete Machine ${machine.metadata.name}`;
      throw new TerminalError('UnknownMachine', message);
    }
    await readCloudConfig(order, addressesOf(MACHINE_SLOTS.first).ip);
    const slot = freeSlot(MACHINE_SLOTS, site.machines.list());
    return site.machines.set(idOf(local.metadata), {
      cluster: endpointIdOf(cluster),
      slot,
      version,
      state: 'new',
    });
  }

  async function bootstrap(order: MachineOrder, record: MachineRecord): Promise<Problem> {
    const { local, machine, signal } = order;
    const host = hosts.machine(local.metadata);
    const log = join(host.disk, BOOTSTRAP_LOG);
    const state = await advanceBootstrap(host, signal);
    if (state === 'succeeded') {
      await site.machines.set(host.name, { ...record, state: 'bootstrapped' });
      return undefined;
    }
    if (state === 'failed') {
      const message = `Its bootstrap ended without making ${SENTINEL}; see ${log}, then delete Machine ${machine.metadata.name}`;
      return { reason: 'BootstrapFailed', message, final: true };
    }
    if (state === 'interrupted') return recover(order, record);
    if (state === 'absent') {
      await hosts.loadImages(host, record, signal);
      await handOverBootstrap(host, await readCloudConfig(order, addressesOf(record.slot).ip), signal);
    }
    return { reason: 'Bootstrapping', message: `Running its bootstrap data (see ${log})` };
  }

  /** kubeadm cannot go on from halfway. One that has begun to join may hold a vote in etcd, so its owner must remove it. */
  async function recover({ local, machine }: MachineOrder, record: MachineRecord): Promise<Problem> {
    const host = hosts.machine(local.metadata);
    if (hosts.neighboursOf(host.name, record).length === 0) {
      await host.erase();
      return { reason: 'Booting', message: 'Its bootstrap was cut short, and starts over' };
    }
    if (!hasAnnotation(machine, ANNOTATIONS.remediateMachine)) {
      const annotations = { [ANNOTATIONS.remediateMachine]: '' };
      await client.patch(Machine, machine.metadata, { metadata: { annotations } });
    }
    return {
      reason: 'BootstrapInterrupted',
      message: `Its bootstrap was cut short${replacing(machine)}`,
      final: true,
    };
  }

  async function run(order: MachineOrder, known: MachineRecord): Promise<Problem> {
    const { local, machine, signal } = order;
    const record = await hosts.run(local.metadata, known, signal);
    if (record.state === 'killed') {
      return { reason: 'Killed', message: `It has stopped for good${replacing(machine)}`, final: true };
    }
    const isUp = hosts.machine(local.metadata).bootedAt !== undefined;
    if (isUp && record.state === 'bootstrapped') return undefined;
    if (isUp && hosts.has(record.version)) return bootstrap(order, record);
    return {
      reason: 'Booting',
      message: `Booting; the first machine of v${record.version} also waits for its images`,
    };
  }

  return {
    name: 'machines',
    async openEndpoint(id, cluster) {
      await machines.ready();
      return endpoints.open(id, backendsOf(cluster));
    },
    resumeEndpoint: (id) => endpoints.resume(id),
    closeEndpoint: (id) => endpoints.close(id),
    async runMachine(order) {
      const record = site.machines.get(idOf(order.local.metadata)) ?? (await admit(order));
      return { problem: await run(order, record), ip: addressesOf(record.slot).ip };
    },
    async resumeMachine({ metadata }, signal) {
      const record = site.machines.get(idOf(metadata));
      if (record?.state === 'bootstrapped') await hosts.run(metadata, record, signal);
    },
    removeMachine: ({ metadata }) => hosts.remove(metadata),
  };
}

function replacing({ metadata }: Machine): string {
  return `; a MachineHealthCheck replaces it, or you can delete Machine ${metadata.name}`;
}
