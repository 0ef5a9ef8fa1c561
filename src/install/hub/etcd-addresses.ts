import type { Client } from '../../kube/client.ts';
import { ApiError, messageOf } from '../../kube/errors.ts';
import { Service } from '../../kube/kinds.ts';
import { etcdServices } from './etcd-objects.ts';
import { CONFIG_MAPS, etcdMembers } from './names.ts';
import type { Settings } from './settings.ts';
import { readState, type State } from './state.ts';

// etcd's members know each other by their Services' addresses, which are part of its data.

/** The value of `State.etcdAddresses` for the Services as they are. */
export function etcdAddressesOf({ etcdReplicas }: Settings, services: readonly Service[]): string {
  return etcdMembers(etcdReplicas)
    .map((name) => services.find(({ metadata }) => metadata.name === name)?.spec?.clusterIP)
    .join();
}

/** The settings with as many members as etcd was founded with, which a GitOps tool does not check. */
export function asFounded(settings: Settings, { etcdAddresses }: State): Settings {
  if (!etcdAddresses) return settings;
  return { ...settings, etcdReplicas: etcdAddresses.includes(',') ? 3 : 1 };
}

/** Gives each member's Service its first address back, after it was deleted or made again. */
export async function restoreEtcdAddresses(
  client: Client,
  settings: Settings,
  progress: (message: string) => void,
): Promise<void> {
  const addresses = (await readState(client, settings.namespace)).etcdAddresses?.split(',') ?? [];
  for (const [index, service] of etcdServices(settings).entries()) {
    const { metadata, spec } = service;
    const [clusterIP, live] = [addresses[index], await client.find(Service, metadata)];
    if (!clusterIP || live?.spec?.clusterIP === clusterIP) continue;
    progress(`Giving the Service ${metadata.name} its address ${clusterIP} back`);
    if (live) await client.delete(Service, metadata, { preconditions: { uid: live.metadata.uid } });
    await client.create({ ...service, spec: { ...spec, clusterIP } }).catch((cause: unknown) => {
      if (!(cause instanceof ApiError && cause.code === 422)) throw cause;
      throw new Error(
        `${messageOf(cause)}. Free that address; or remove etcdAddresses from the ConfigMap ${CONFIG_MAPS.state}, ` +
          "run this again and delete the namespace's pods, which is enough unless etcd has three members",
        { cause },
      );
    });
  }
}
