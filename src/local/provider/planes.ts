import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import type { Scope } from '../../runtime/scope.ts';
import { findBinaries } from '../../testing/binaries.ts';
import * as components from '../../testing/components.ts';
import { isPortFree } from '../../testing/ports.ts';
import { acceptsPods, isServing } from '../../testing/readiness.ts';
import { nodesCommand } from '../pods/command.ts';
import { podProcessesOf } from '../pods/names.ts';
import { Keeper, portTaken } from './keeper.ts';
import { processName } from './names.ts';
import { Preparations } from './preparations.ts';
import type { Site } from './site.ts';
import { environmentFor } from './versions.ts';

export interface PlaneOrder {
  id: string;
  /** The cluster's. */
  name: string;
  port: number;
  version: string;
  serviceRanges: string[] | undefined;
}

export interface Plane {
  config: ClusterConfig;
  client: Client;
}

const SERVERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
const CLIENTS = ['controller-manager', 'scheduler', 'nodes'];

/** The processes behind LocalControlPlanes. Each has an etcd of its own, so deleting one is deleting a folder. */
export class Planes {
  readonly #site: Site;
  readonly #keeper: Keeper;
  readonly #binaries: Preparations<Record<(typeof SERVERS)[number] | 'etcd', string>>;
  readonly #known = new Map<string, Plane & { isUp: boolean }>();

  constructor(scope: Scope, site: Site) {
    const progress = (message: string): void => scope.services.log.info(message);
    this.#site = site;
    this.#keeper = new Keeper(site.processes, scope.services.clock);
    this.#binaries = new Preparations(scope, async (version, signal) => ({
      // The sandbox's own, whatever the version: `up` refuses to run on another minor version of it.
      ...(await findBinaries(['etcd'], { progress, signal })),
      ...(await findBinaries(SERVERS, { version, progress, signal, env: await environmentFor(version) })),
    }));
    scope.defer(() => this.#known.forEach(({ client }) => client.close()));
  }

  /** Whether the binaries of a version are here. They are fetched meanwhile, and it throws if they cannot be. */
  has(version: string): boolean {
    return this.#binaries.get(version) !== undefined;
  }

  /** Undefined unless it was up when it was last looked at. */
  find(id: string): Plane | undefined {
    const plane = this.#known.get(id);
    return plane?.isUp ? plane : undefined;
  }

  /** Starts what is not running, and gives the plane, or what that now waits for. */
  async run({ id, name, port, version, serviceRanges }: PlaneOrder): Promise<Plane | string> {
    const binaries = this.#binaries.get(version);
    if (!binaries) return `Getting the programs of Kubernetes v${version}`;
    await this.#changeVersion(id, version);
    const layout = { name, port, folder: this.#folderOf(id) };
    const etcdFolder = join(layout.folder, 'etcd');
    const plane = this.#known.get(id) ?? (await this.#prepare(id, layout));
    const keep = (program: string, command: string[], before?: () => Promise<void>): Promise<void> =>
      this.#keeper.keep(processName(id, program), async () => {
        plane.isUp = false;
        await before?.();
        await this.#site.processes.start(processName(id, program), command, etcdFolder);
      });

    await keep('etcd', [binaries.etcd, ...components.etcdArguments(etcdFolder)], () =>
      components.prepareEtcd(etcdFolder),
    );
    const ranges = serviceRanges?.length ? [`--service-cluster-ip-range=${serviceRanges.join()}`] : [];
    await keep(
      'api',
      [binaries['kube-apiserver'], ...components.apiServerArguments(layout), ...ranges],
      async () => {
        if (!(await isPortFree(port))) throw portTaken(port);
      },
    );
    if (!plane.isUp && !(await isServing(plane.client).catch(() => false))) {
      return `Waiting for its API server (see ${this.#site.processes.watch(processName(id, 'api')).logFile})`;
    }
    await Promise.all([
      keep('controller-manager', [
        binaries['kube-controller-manager'],
        ...components.controllerManagerArguments(layout),
      ]),
      keep('scheduler', [binaries['kube-scheduler'], ...components.schedulerArguments(layout)]),
      keep(
        'nodes',
        nodesCommand(
          { home: this.#site.home, folder: layout.folder, prefix: processName(id, '') },
          'registered',
        ),
      ),
    ]);
    plane.isUp ||= await acceptsPods(plane.client);
    return plane.isUp ? plane : 'Waiting for its controller manager';
  }

  async remove(id: string): Promise<void> {
    this.#known.get(id)?.client.close();
    this.#known.delete(id);
    await Promise.all(
      [...CLIENTS, 'api', 'etcd'].map((program) => this.#keeper.remove(processName(id, program))),
    );
    const { processes } = this.#site;
    await Promise.all(podProcessesOf(processes, processName(id, '')).map((name) => processes.remove(name)));
    await rm(this.#folderOf(id), { recursive: true, force: true });
    await this.#site.planes.delete(id);
  }

  /** The old programs end before the new version is noted, so whatever runs is of the version in the record. */
  async #changeVersion(id: string, version: string): Promise<void> {
    if (this.#site.planes.get(id)?.version === version) return;
    for (const stage of [CLIENTS, ['api']]) {
      await Promise.all(stage.map((program) => this.#keeper.stop(processName(id, program))));
    }
    await this.#site.planes.set(id, { version });
  }

  async #prepare(id: string, layout: components.PlaneLayout): Promise<Plane & { isUp: boolean }> {
    const config = await components.preparePlane(layout);
    const client = new Client(config, { fieldManager: 'fleetkeel-local-provider', timeoutMs: 10_000 });
    const plane = { config, client, isUp: false };
    this.#known.set(id, plane);
    return plane;
  }

  #folderOf(id: string): string {
    return join(this.#site.folder, 'plane-data', id);
  }
}
