import { ANNOTATIONS, DEFAULT_SERVER } from '../../api/admission/keys.ts';
import { PolicyServer } from '../../api/admission/policy-server.ts';
import { LABELS } from '../../api/keys.ts';
import { valueAt } from '../../kube/json.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { PolicyContext } from './context.ts';

const MANAGER = { fieldManager: 'fleetkeel-default-server' };
const AT = { name: DEFAULT_SERVER };
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/**
 * Keeps a server named `default`, of this image, until someone applies their own of that name. It leaves its spec
 * without an owner, so that doing so meets no conflict.
 */
export function keepDefaultServer(scope: Scope, { client, servers }: PolicyContext, image: string): void {
  function create(): Promise<PolicyServer> {
    const metadata = {
      ...AT,
      labels: { [LABELS.yields]: 'true' },
      annotations: { [ANNOTATIONS.keepPolicies]: 'true' },
    };
    return client.create({ ...typeMeta(PolicyServer), metadata, spec: { image, replicas: 1 } }, MANAGER);
  }

  function patch(
    { metadata: { resourceVersion } }: PolicyServer,
    metadata: object,
    spec?: object,
  ): Promise<PolicyServer> {
    return client.patch(PolicyServer, AT, { metadata: { resourceVersion, ...metadata }, spec }, MANAGER);
  }

  const loop = startLoop(scope, {
    name: 'default-policy-server',
    async reconcile() {
      // The cache has no managedFields.
      let server = (await client.find(PolicyServer, AT)) ?? (await create());
      if (isBeingDeleted(server) || !server.metadata.labels?.[LABELS.yields]) return;
      if (isClaimed(server)) {
        await patch(server, { labels: { [LABELS.yields]: null } });
        return;
      }
      if (server.spec.image !== image) server = await patch(server, {}, { image });

      const entries = server.metadata.managedFields ?? [];
      const isOurs = ({ manager }: (typeof entries)[number]): boolean => manager === MANAGER.fieldManager;
      if (!entries.some((entry) => isOurs(entry) && valueAt(entry.fieldsV1, 'f:spec'))) return;
      const fieldsV1 = { 'f:metadata': { 'f:labels': { [`f:${LABELS.yields}`]: {} } } };
      await patch(server, {
        managedFields: entries.map((entry) => (isOurs(entry) ? { ...entry, fieldsV1 } : entry)),
      });
    },
  });
  loop.enqueue(DEFAULT_SERVER);
  servers.subscribe(
    scope,
    ({ object }) => object.metadata.name === DEFAULT_SERVER && loop.enqueue(DEFAULT_SERVER),
  );
}

/** An edit of another field, such as the replicas, leaves its image following the controller's. */
function isClaimed({ metadata: { annotations = {}, managedFields = [] } }: PolicyServer): boolean {
  return (
    LAST_APPLIED in annotations ||
    managedFields.some(
      ({ manager, fieldsV1 }) => manager !== MANAGER.fieldManager && valueAt(fieldsV1, 'f:spec', 'f:image'),
    )
  );
}
