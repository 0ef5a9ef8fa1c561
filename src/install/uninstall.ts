import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { DetailedError } from '../kube/errors.ts';
import { Secret } from '../kube/kinds.ts';
import { describeObject, type KubeObject } from '../kube/object.ts';
import { diagnose } from './diagnosis.ts';
import { removeProxyServer } from './hub/add-on-objects.ts';
import { etcdServices } from './hub/etcd-objects.ts';
import { SECRETS } from './hub/names.ts';
import { removeAllBut } from './hub/removal.ts';
import { findSettings, type Settings } from './hub/settings.ts';
import { recordState } from './hub/state.ts';
import { removeBuiltIns } from './providers/inventory.ts';
import type { Progress } from './providers/request.ts';

// The hub issues these again. The keys that they came from stay, as does what the user supplied.
const ISSUED = [
  SECRETS.webhooks,
  SECRETS.etcd,
  SECRETS.etcdClient,
  SECRETS.api,
  SECRETS.controllers,
  SECRETS.hub,
  SECRETS.admin,
];

/**
 * Stops the hub and the fleet API. It touches no member and no other provider, and leaves all that `init` needs
 * to bring the same fleet back. Gives the settings, or undefined if there never was an installation.
 */
export async function uninstall(
  client: Client,
  options: Progress & { timeoutMs: number },
): Promise<Settings | undefined> {
  const settings = await findSettings(client);
  if (!settings) return undefined;
  const { namespace } = settings;
  await removeBuiltIns(client);
  // etcd's members know each other by these Services' addresses, which are part of its data.
  const removed = await removeAllBut(client, namespace, etcdServices(settings));
  await seeOff(client, removed, options);
  await seeOff(client, await removeProxyServer(client), options);
  for (const name of ISSUED) await client.delete(Secret, { namespace, name });
  await recordState(client, namespace, { setUpFor: '' });
  return settings;
}

async function seeOff(
  client: Client,
  removed: KubeObject[],
  options: Progress & { timeoutMs: number },
): Promise<void> {
  for (const object of removed) options.progress(`Deleted ${describeObject(object)}`);
  for (const workload of removed.filter(({ apiVersion }) => apiVersion === 'apps/v1')) {
    await untilGone(client, workload, options);
  }
}

async function untilGone(
  client: Client,
  workload: KubeObject,
  options: Progress & { timeoutMs: number },
): Promise<void> {
  if (await poll(async () => !(await client.find(workload, workload.metadata)), options)) return;
  throw new DetailedError(
    `${describeObject(workload)} has not stopped after ${options.timeoutMs / 1000} s; run uninstall again to finish`,
    await diagnose(client, workload),
  );
}
