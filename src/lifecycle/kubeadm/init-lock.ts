import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { LABELS } from '../../api/lifecycle/keys.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import type { Client } from '../../kube/client.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { typeMeta, type ObjectName } from '../../kube/object.ts';
import { ownerReference, save } from '../ownership.ts';

// Two machines that both ran `kubeadm init` would be two clusters behind one address.

const KEY = 'lock-information';

/** Takes the lock if it is free or its holder is gone, and gives the name of the Machine that now has it. */
export async function takeInitLock(client: Client, cluster: Cluster, machineName: string): Promise<string> {
  const at = lockName(cluster);
  const data = { [KEY]: JSON.stringify({ machineName }) };
  const lock = await client.find(ConfigMap, at);
  if (!lock) {
    const labels = { [LABELS.cluster]: cluster.metadata.name };
    const metadata = { ...at, labels, ownerReferences: [ownerReference(cluster)] };
    await client.create({ ...typeMeta(ConfigMap), metadata, data });
    return machineName;
  }
  const holder = /"machineName":\s*"([^"]+)"/.exec(lock.data?.[KEY] ?? '')?.[1];
  if (holder && (await client.find(Machine, { ...at, name: holder }))) return holder;
  await save(client, lock, { ...lock, data });
  return machineName;
}

export async function releaseInitLock(client: Client, cluster: Cluster): Promise<void> {
  await client.delete(ConfigMap, lockName(cluster));
}

function lockName({ metadata }: Cluster): ObjectName {
  return { namespace: metadata.namespace, name: `${metadata.name}-lock` };
}
