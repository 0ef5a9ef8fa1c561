import { ClusterManagementAddOn } from '../../api/add-on/add-on.ts';
import { PACKAGE } from '../../api/package.ts';
import type { Client } from '../../kube/client.ts';
import { poll } from '../../kube/clock.ts';
import { DetailedError } from '../../kube/errors.ts';
import { CustomResourceDefinition, Pod, Secret, Service } from '../../kube/kinds.ts';
import { describeObject, isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { untilServed } from '../../runtime/crd.ts';
import { isRolledOut, untilAvailable } from '../availability.ts';
import { diagnose } from '../diagnosis.ts';
import { addOnDefaults, addOnSurroundings, findForeignAddOnKind } from './add-on-objects.ts';
import { isIssuedFor, leavesOf } from './certificates.ts';
import { restoreEtcdAddresses } from './etcd-addresses.ts';
import { etcdStatefulSets } from './etcd-objects.ts';
import { apiDeployment, controllersDeployment, fleetSurroundings } from './fleet-objects.ts';
import { hubDeployment, hubSurroundings } from './hub-objects.ts';
import { API, EXTERNAL_API, SECRETS, selectorOf } from './names.ts';
import { removeAllBut } from './removal.ts';
import { revisionOf, type Settings } from './settings.ts';
import { readState } from './state.ts';

export interface DeployOptions {
  /** How long each step may take. Without it, nothing is waited for. */
  timeoutMs: number | undefined;
  progress: (message: string) => void;
  signal?: AbortSignal | undefined;
}

const MEMBER_LIMIT_MS = 300_000;
const STOP_LIMIT_MS = 40_000;

/** Every object of an installation, in an order in which they can be applied. None holds a key. */
export function installationObjects(settings: Settings): KubeObject[] {
  return [
    ...surroundings(settings),
    ...addOnObjects(settings),
    hubDeployment(settings),
    ...fleetWorkloads(settings),
  ];
}

/** Makes the cluster match the settings. Each step can be repeated, and one that is done writes nothing. */
export async function deploy(
  client: Client,
  settings: Settings,
  secrets: Secret[],
  options: DeployOptions,
): Promise<void> {
  const run = new Run(client, settings, options);
  const hub = hubDeployment(settings);
  if (settings.fleetApi === 'installed') await restoreEtcdAddresses(client, settings, options.progress);
  for (const object of [...surroundings(settings), ...secrets, hub]) await run.apply(object);
  await run.applyAddOns();
  await run.untilAvailable(hub);
  if (settings.fleetApi === 'installed') {
    // A pod whose Secret is missing waits longer each time, and one that starts too soon serves the old names.
    await run.untilCertified();
    await run.applyEtcd();
    for (const workload of [apiDeployment(settings), controllersDeployment(settings)]) {
      await run.apply(workload);
      await run.untilAvailable(workload);
    }
    await run.untilOldServersAreGone();
  }
  if (settings.fleetApi !== 'none') await run.untilSetUp();
  await removeAllBut(client, settings.namespace, installationObjects(settings));
}

function surroundings(settings: Settings): KubeObject[] {
  return [
    ...hubSurroundings(settings),
    ...(settings.fleetApi === 'installed' ? fleetSurroundings(settings) : []),
  ];
}

function addOnObjects(settings: Settings): KubeObject[] {
  return settings.fleetApi === 'none' ? [] : [...addOnSurroundings(settings), ...addOnDefaults(settings)];
}

function fleetWorkloads(settings: Settings): KubeObject[] {
  if (settings.fleetApi !== 'installed') return [];
  return [...etcdStatefulSets(settings), apiDeployment(settings), controllersDeployment(settings)];
}

class Run {
  readonly #client: Client;
  readonly #settings: Settings;
  readonly #options: DeployOptions;

  constructor(client: Client, settings: Settings, options: DeployOptions) {
    this.#client = client;
    this.#settings = settings;
    this.#options = options;
  }

  async apply(object: KubeObject): Promise<void> {
    const { signal, progress } = this.#options;
    const before = await this.#client.find<KubeObject>(object, object.metadata, { signal });
    const { metadata } = await this.#client.apply(object, {
      fieldManager: 'fleetkeel-install',
      force: true,
      signal,
    });
    const counter = metadata.generation === undefined ? 'resourceVersion' : 'generation';
    if (metadata[counter] !== before?.metadata[counter]) {
      progress(`${before ? 'Updated' : 'Created'} ${describeObject(object)}`);
    }
  }

  async applyAddOns(): Promise<void> {
    const objects = addOnObjects(this.#settings);
    const foreign = objects.length > 0 && (await findForeignAddOnKind(this.#client));
    if (foreign) {
      return this.#options.progress(
        `warning: the CRD ${foreign} is not Fleetkeel's, so this hub gets no add-ons and no tunnel`,
      );
    }
    for (const object of objects) {
      // Its list of configs is one field, in which the user names the fleet's defaults.
      if (object.kind === ClusterManagementAddOn.kind && (await this.#client.find(object, object.metadata))) {
        continue;
      }
      await this.apply(object);
      if (object.kind === CustomResourceDefinition.kind) {
        await untilServed(this.#client, object as CustomResourceDefinition);
      }
    }
  }

  /** Healthy members change one at a time, to keep the quorum. Those that are not have none to keep. */
  async applyEtcd(): Promise<void> {
    const members = etcdStatefulSets(this.#settings);
    const healthy: KubeObject[] = [];
    for (const member of members) {
      const stored = await this.#client.find<KubeObject>(member, member.metadata);
      if (stored && isRolledOut(stored)) healthy.push(member);
      else await this.apply(member);
    }
    for (const member of members) if (!healthy.includes(member)) await this.untilAvailable(member);
    for (const member of healthy) {
      await this.apply(member);
      // Even for a caller who does not wait, or the next member would stop before this one is back.
      const isLast = member === healthy.at(-1);
      await this.untilAvailable(member, this.#options.timeoutMs ?? (isLast ? undefined : MEMBER_LIMIT_MS));
    }
  }

  async untilAvailable(workload: KubeObject, timeoutMs = this.#options.timeoutMs): Promise<void> {
    const { signal, progress } = this.#options;
    if (
      timeoutMs === undefined ||
      isRolledOut(await this.#client.get<KubeObject>(workload, workload.metadata))
    ) {
      return;
    }
    progress(`Waiting for ${describeObject(workload)}`);
    await untilAvailable(this.#client, workload, { timeoutMs, signal });
  }

  /** One that is stopping still answers for a moment, with the old certificate. One on a dead node never goes. */
  async untilOldServersAreGone(): Promise<void> {
    const { timeoutMs, signal } = this.#options;
    if (timeoutMs === undefined) return;
    const servers = { namespace: this.#settings.namespace, labels: { matchLabels: selectorOf(API) }, signal };
    const areGone = async (): Promise<boolean> =>
      !(await this.#client.list(Pod, servers)).items.some(isBeingDeleted);
    await poll(areGone, { timeoutMs: Math.min(timeoutMs, STOP_LIMIT_MS), signal });
  }

  async untilCertified(): Promise<void> {
    const { namespace } = this.#settings;
    const find = (name: string): Promise<Secret | undefined> =>
      this.#client.find(Secret, { namespace, name });
    await this.#until(async () => {
      const leaves = leavesOf(this.#settings, (await this.#client.list(Service, { namespace })).items);
      if (!leaves.some(({ secret }) => secret === SECRETS.admin)) {
        return `The Service ${namespace}/${EXTERNAL_API} has no load balancer address`;
      }
      const keys = await find(SECRETS.keys);
      for (const leaf of leaves) {
        if (!keys || !isIssuedFor(leaf, await find(leaf.secret), keys)) {
          return `The hub has not issued ${leaf.secret}`;
        }
      }
      return undefined;
    });
  }

  async untilSetUp(): Promise<void> {
    const { namespace, image } = this.#settings;
    await this.#until(async () => {
      const { setUpFor, setUpBy } = await readState(this.#client, namespace);
      if (setUpFor !== revisionOf(this.#settings)) return 'The hub has not set up the fleet API';
      if (setUpBy === PACKAGE.version) return undefined;
      throw new Error(
        `${image} holds Fleetkeel ${setUpBy}, while this command is ${PACKAGE.version}; name the right one with --image`,
      );
    });
  }

  /** Waits until nothing is missing. What the hub was unable to do is in its log. */
  async #until(missing: () => Promise<string | undefined>): Promise<void> {
    const { timeoutMs, signal } = this.#options;
    if (timeoutMs === undefined) return;
    let problem: string | undefined;
    if (await poll(async () => (problem = await missing()) === undefined, { timeoutMs, signal })) return;
    const details = await diagnose(this.#client, hubDeployment(this.#settings));
    throw new DetailedError(`${problem} after ${Math.round(timeoutMs / 1000)} s`, details);
  }
}
