import type { ObjectName } from '../../kube/object.ts';
import type { Scope } from '../../runtime/scope.ts';
import { addressesOf } from '../machines/addresses.ts';
import { Archives } from '../machines/archives.ts';
import { KUBELET_CONFIG_TYPE } from '../machines/disk.ts';
import { ETCD_PATCH_FILE } from '../machines/kubeadm.ts';
import { Machine } from '../machines/machine.ts';
import { checkNeeds } from '../machines/needs.ts';
import { Network } from '../machines/network.ts';
import { KUBE_IMAGE_REPOSITORY, prepareSystem, type System } from '../machines/system.ts';
import { idOf, providerIdOf } from './names.ts';
import { lendProxyImage, routeTo } from './neighbours.ts';
import { Preparations } from './preparations.ts';
import type { MachineRecord, Site } from './site.ts';
import { environmentFor } from './versions.ts';

/** The machines behind LocalMachines: their power, their images and their routes. */
export class Hosts {
  readonly #site: Site;
  readonly #network: Network;
  readonly #systems: Preparations<System>;
  /** For each machine, the boot and the neighbours for which it was last equipped. */
  readonly #equipped = new Map<string, string>();

  constructor(scope: Scope, site: Site) {
    const progress = (message: string): void => scope.services.log.info(message);
    this.#site = site;
    this.#network = new Network(site.home);
    this.#systems = new Preparations(scope, async (version, signal) => {
      const host = await checkNeeds(site.home, { egress: false, probe: false });
      return prepareSystem(host, { version, progress, signal, env: await environmentFor(version) });
    });
  }

  /** Whether machines of this version can boot. It is prepared meanwhile, and this throws if it cannot be. */
  has(version: string): boolean {
    return this.#systems.get(version) !== undefined;
  }

  machine(at: ObjectName): Machine {
    return new Machine(this.#site.home, idOf(at));
  }

  /**
   * Boots a machine that is new, or that went down with the whole sandbox, and gives its record. One that ended
   * while its network ran on was killed, and stays so, as a cloud's instance would.
   */
  async run(at: ObjectName, record: MachineRecord, signal: AbortSignal): Promise<MachineRecord> {
    const [machine, network] = [this.machine(at), this.#network];
    const { machines } = this.#site;
    if (record.state === 'killed') return record;
    if (!machine.bootedAt) {
      if (record.state === 'bootstrapped' && record.seenIn === network.run) {
        await machine.powerOff();
        return machines.set(machine.name, { ...record, state: 'killed' });
      }
      const system = this.#systems.get(record.version);
      if (!system) return record;
      const kubelet = { ...KUBELET_CONFIG_TYPE, providerID: providerIdOf(at) };
      const files = {
        ...ETCD_PATCH_FILE,
        'etc/kubernetes/kubelet.conf.d/20-provider.conf': JSON.stringify(kubelet),
      };
      const addresses = addressesOf(record.slot);
      await machine.powerOn({ network, addresses, system, hostname: at.name, files, signal });
    }
    await this.#equip(machine, record, signal);
    return machines.set(machine.name, { ...record, seenIn: network.run });
  }

  /** Gives a machine that has not been bootstrapped the images that were loaded, and etcd under a tag that templates know. */
  async loadImages(machine: Machine, { version }: MachineRecord, signal: AbortSignal): Promise<void> {
    const names = [this.#systems.get(version)?.images.etcd ?? '', `${KUBE_IMAGE_REPOSITORY}/etcd:local`];
    await machine.run('tag etcd', ['ctr', '--namespace=k8s.io', 'images', 'tag', '--force', ...names], {
      signal,
    });
    await new Archives(this.#site.home).loadOnto(machine, signal);
  }

  async remove(at: ObjectName): Promise<void> {
    const machine = this.machine(at);
    await machine.erase();
    await this.#site.processes.remove(machine.name);
    await this.#site.machines.delete(machine.name);
    this.#equipped.delete(machine.name);
  }

  /** The other machines of its cluster. */
  neighboursOf(id: string, { cluster }: MachineRecord): MachineRecord[] {
    return this.#site.machines.list().filter((other) => other.cluster === cluster && other.id !== id);
  }

  async #equip(machine: Machine, record: MachineRecord, signal: AbortSignal): Promise<void> {
    const neighbours = this.neighboursOf(machine.name, record);
    const slots = neighbours.map(({ slot }) => slot);
    const versions = new Set(neighbours.map(({ version }) => version));
    versions.delete(record.version);
    const systems = [...versions].flatMap((version) => this.#prepared(version) ?? []);
    const state = JSON.stringify([machine.bootedAt, slots, systems.map(({ store }) => store)]);
    if (this.#equipped.get(machine.name) === state) return;
    await routeTo(machine, slots, signal);
    for (const system of systems) await lendProxyImage(machine, system, signal);
    if (record.state === 'bootstrapped') await new Archives(this.#site.home).loadOnto(machine, signal);
    this.#equipped.set(machine.name, state);
  }

  /** If a neighbour's version cannot be had, that is for the neighbour to report. */
  #prepared(version: string): System | undefined {
    try {
      return this.#systems.get(version);
    } catch {
      return undefined;
    }
  }
}
