import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Clock } from '../../kube/clock.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { addressesOf } from '../machines/addresses.ts';
import { API_PORT } from '../machines/kubeadm.ts';
import { Network } from '../machines/network.ts';
import type { Backend } from './balancer.ts';
import type { Address } from './flavor.ts';
import { Keeper, portTaken } from './keeper.ts';
import { processName } from './names.ts';
import type { Site } from './site.ts';
import { ENDPOINT_SLOTS, freeSlot } from './slots.ts';

const BALANCER_MAIN = fileURLToPath(new URL('balancer-main.js', import.meta.url));

/** For each cluster of machines, a balancer with an address in their network and a port on the host's loopback. */
export class Endpoints {
  readonly #site: Site;
  readonly #network: Network;
  readonly #keeper: Keeper;

  constructor(site: Site, clock: Clock) {
    this.#site = site;
    this.#network = new Network(site.home);
    this.#keeper = new Keeper(site.processes, clock);
  }

  async open(id: string, backends: Backend[]): Promise<Address> {
    const { endpoints } = this.#site;
    const port = endpoints.get(id)?.port ?? (await this.#site.freePort());
    const slot = endpoints.get(id)?.slot ?? freeSlot(ENDPOINT_SLOTS, endpoints.list());
    await endpoints.set(id, { port, slot });
    const [file, text] = [this.#backendsFile(id), JSON.stringify(backends)];
    if (!existsSync(file) || (await readFile(file, 'utf8')) !== text) await writePrivateFile(file, text);
    await this.resume(id);
    return {
      endpoint: { host: addressesOf(slot).ip, port: API_PORT },
      clientUrl: `https://127.0.0.1:${port}`,
    };
  }

  /** Starts the balancer of an endpoint that was opened, unless it runs. */
  async resume(id: string): Promise<void> {
    const { port, slot } = this.#site.endpoints.get(id) ?? {};
    if (!port || !slot || !existsSync(this.#backendsFile(id))) return;
    const [name, { ip }] = [processName(id, 'balancer'), addressesOf(slot)];
    await this.#keeper.keep(name, async () => {
      await this.#network.addAddress(ip);
      const program = [BALANCER_MAIN, ip, String(API_PORT), this.#backendsFile(id)];
      await this.#network.serveLoopback(name, port, program, () => portTaken(port));
    });
  }

  async close(id: string): Promise<void> {
    const { slot } = this.#site.endpoints.get(id) ?? {};
    await this.#keeper.remove(processName(id, 'balancer'));
    if (slot) await this.#network.removeAddress(addressesOf(slot).ip);
    await rm(this.#backendsFile(id), { force: true });
    await this.#site.endpoints.delete(id);
  }

  #backendsFile(id: string): string {
    return join(this.#site.folder, 'endpoints', `${id}.backends`);
  }
}
