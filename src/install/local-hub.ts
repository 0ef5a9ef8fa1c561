import { DEFAULT_IMAGE, PACKAGE } from '../api/package.ts';
import type { Client } from '../kube/client.ts';
import { ConfigMap, Namespace } from '../kube/kinds.ts';
import { typeMeta } from '../kube/object.ts';
import { addOnDefaults, addOnSurroundings } from './hub/add-on-objects.ts';
import { clusterGuard } from './hub/cluster-guard.ts';
import { hubGrants } from './hub/hub-objects.ts';
import { DEFAULT_NAMESPACE } from './hub/names.ts';
import { installObjects } from './install-objects.ts';
import { loadProviderConfig } from './providers/config.ts';
import { applyInstall, prepareInstall } from './providers/install.ts';
import { listProviders, refreshBuiltIns } from './providers/inventory.ts';
import type { Host } from './providers/request.ts';

// A hub that is a process outside its management cluster, as in a sandbox.

const RECORD = { namespace: DEFAULT_NAMESPACE, name: 'fleetkeel-local-hub' };

/** Undefined unless this cluster has such a hub. */
export async function findLocalHub(client: Client): Promise<Host | undefined> {
  const { webhookUrl, caBundle } = (await client.find(ConfigMap, RECORD))?.data ?? {};
  return webhookUrl && caBundle ? hostWith({ webhookUrl, caBundle }) : undefined;
}

/** Gives a cluster all that such a hub needs, and the first time the default providers and `local`. */
export async function installLocalHub(client: Client, local: NonNullable<Host['local']>): Promise<void> {
  const host = hostWith(local);
  const record: ConfigMap = { ...typeMeta(ConfigMap), metadata: RECORD, data: local };
  await installObjects(client, [
    { ...typeMeta(Namespace), metadata: { name: host.namespace } },
    ...hubGrants(host),
    record,
    ...addOnSurroundings(host),
  ]);
  await installObjects(client, addOnDefaults({ image: DEFAULT_IMAGE }));
  if ((await listProviders(client)).some(({ type }) => type === 'CoreProvider')) {
    await refreshBuiltIns(client, host);
  } else await installDefaultProviders(client, host);
  // An API server that does not find the kind of a policy's parameters looks again only after half a minute.
  await installObjects(client, clusterGuard());
}

async function installDefaultProviders(client: Client, host: Host): Promise<void> {
  // The user's own clusterctl.yaml is for other clusters.
  const config = loadProviderConfig({ path: '/dev/null', env: {} });
  const quiet = { progress: () => {} };
  await applyInstall(
    client,
    await prepareInstall(client, config, host, { infrastructure: ['local'] }, quiet),
    quiet,
  );
}

function hostWith(local: Host['local']): Host {
  return { version: `v${PACKAGE.version}`, namespace: RECORD.namespace, local };
}
