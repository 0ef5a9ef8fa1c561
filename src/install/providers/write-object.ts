import type { Client } from '../../kube/client.ts';
import { ApiError, isConflict } from '../../kube/errors.ts';
import { valueAt } from '../../kube/json.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { CallOptions } from '../../kube/requester.ts';
import { isDefinition } from './components.ts';

export const FIELD_MANAGER = 'fleetkeel-providers';

/** Kinds that have fields which cannot change, and that hold no data. */
const REPLACEABLE = ['Deployment', 'DaemonSet', 'Job', 'Service', 'RoleBinding', 'ClusterRoleBinding'];

/** Gives undefined also where the kind is not served yet. */
export async function findLive(
  client: Client,
  object: KubeObject,
  call: CallOptions,
): Promise<KubeObject | undefined> {
  if (!(await client.discovery.find(object, call))) return undefined;
  return client.find<KubeObject>(object, object.metadata, call);
}

/** Makes an object what a release says it is, whichever release or tool wrote it before. */
export async function writeObject(
  client: Client,
  object: KubeObject,
  call: CallOptions,
): Promise<KubeObject> {
  const options = { ...call, fieldManager: FIELD_MANAGER, force: true };
  const live = await findLive(client, object, call);
  if (live) await adoptFields(client, live, call);
  if (live && isDefinition(object)) await dropConversion(client, live, object, call);
  try {
    return await client.apply(object, options);
  } catch (error) {
    const isInvalid = error instanceof ApiError && error.code === 422;
    if (!live || !isInvalid || !REPLACEABLE.includes(object.kind)) throw error;
    // The server validates before it looks for the name: a conflict shows that only the change is refused.
    const isValid = await client.create(object, { ...options, dryRun: true }).then(() => true, isConflict);
    if (!isValid) throw error;
    await client.delete(object, object.metadata, { ...call, preconditions: { uid: live.metadata.uid } });
    return client.apply(object, options);
  }
}

/**
 * Throws if the server would refuse the object as such. It asks by a dry run of creating it, which is validated
 * before the name is looked for, and so says nothing against fields that only cannot change.
 */
export async function rehearseWrite(client: Client, object: KubeObject, call: CallOptions): Promise<void> {
  // A custom kind is judged by a CRD or a webhook that the same release may be about to change.
  if (
    !/^(v1$|(apps|batch|policy|(rbac\.authorization|admissionregistration|apiextensions)\.k8s\.io)\/)/.test(
      object.apiVersion,
    )
  ) {
    return;
  }
  try {
    await client.create(object, { ...call, dryRun: true, fieldValidation: 'Strict' });
  } catch (error) {
    // A Service's fixed address or port is taken by its own old self.
    const isRefusal =
      error instanceof ApiError && (error.code === 400 || (error.code === 422 && object.kind !== 'Service'));
    if (isRefusal) throw error;
  }
}

/** Applying removes only its own manager's fields, so what clusterctl wrote would outlive its release. */
async function adoptFields(client: Client, live: KubeObject, call: CallOptions): Promise<void> {
  const entries = live.metadata.managedFields ?? [];
  const index = entries.findIndex(({ manager, subresource }) => manager === 'clusterctl' && !subresource);
  const isOurs = entries.some(({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply');
  if (index === -1 || isOurs) return;
  const path = `/metadata/managedFields/${index}`;
  const patch = [
    { op: 'test', path: `${path}/manager`, value: 'clusterctl' },
    { op: 'replace', path: `${path}/manager`, value: FIELD_MANAGER },
    { op: 'replace', path: `${path}/operation`, value: 'Apply' },
  ];
  await client.patch(live, live.metadata, patch, call);
}

/** The CA bundle is cert-manager's field. It would stay when a release drops its webhook, which is invalid. */
async function dropConversion(
  client: Client,
  live: KubeObject,
  { spec }: CustomResourceDefinition,
  call: CallOptions,
): Promise<void> {
  if (!valueAt(live, 'spec', 'conversion', 'webhook') || spec.conversion?.webhook) return;
  const patch = { spec: { versions: spec.versions, conversion: { strategy: 'None', webhook: null } } };
  await client.patch(live, live.metadata, patch, { ...call, fieldManager: FIELD_MANAGER });
}
