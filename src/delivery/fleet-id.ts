import { randomUUID } from 'node:crypto';
import { LABELS, SYSTEM_NAMESPACE } from '../api/keys.ts';
import type { Client } from '../kube/client.ts';
import { isConflict } from '../kube/errors.ts';
import { ConfigMap } from '../kube/kinds.ts';
import { keyOf, typeMeta } from '../kube/object.ts';

export const FLEET_ID_RECORD = { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel-fleet' };

/** The id on all of this fleet's copies. Under a new id they would all be strangers, so only installing makes one. */
export async function readFleetId(fleet: Client): Promise<string> {
  const id = (await fleet.find(ConfigMap, FLEET_ID_RECORD))?.data?.id;
  if (id) return id;
  throw new Error(
    `${fleet.name} has no fleet id in the ConfigMap ${keyOf(FLEET_ID_RECORD)}. If it was deleted, ` +
      `make it again with the key "id" set to the ${LABELS.fleet} label of any copy`,
  );
}

export async function hasFleetId(cluster: Client): Promise<boolean> {
  return (await cluster.find(ConfigMap, FLEET_ID_RECORD)) !== undefined;
}

export async function createFleetId(fleet: Client, id: string = randomUUID()): Promise<void> {
  if (await hasFleetId(fleet)) return;
  try {
    await fleet.create<ConfigMap>({
      ...typeMeta(ConfigMap),
      metadata: FLEET_ID_RECORD,
      immutable: true,
      data: { id },
    });
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
}
