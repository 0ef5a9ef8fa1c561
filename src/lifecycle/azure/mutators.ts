import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { numberAt } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS, kubeconfigSecretName } from '../../api/lifecycle/keys.ts';
import type { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { isRecord, stringifyJson, valueAt, without } from '../../kube/json.ts';
import type { UntypedObject } from '../../kube/object.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { azureNameOf, nameOf } from './inline.ts';

// What Cluster API's objects say of a cluster and its pools, carried over into the ASO objects.

const AKS = 'aks';
// A pool's spec is a profile, but for these.
const NOT_IN_PROFILES = ['azureName', 'owner', 'operatorSpec'];

/** The ManagedCluster to apply. `pools` are those to create it with. */
export function completeManagedCluster(
  inline: UntypedObject,
  cluster: Cluster,
  version: string | undefined,
  pools: UntypedObject[] | undefined,
): UntypedObject {
  if (valueAt(inline, 'spec', 'agentPoolProfiles') !== undefined) {
    throw incompatible(
      `${nameOf(inline)} sets spec.agentPoolProfiles; remove that, and give each pool a MachinePool`,
    );
  }
  const { services, pods } = cluster.spec.clusterNetwork ?? {};
  const network = `Cluster ${cluster.metadata.name}'s spec.clusterNetwork`;
  const resource = withValues(inline, [
    ['kubernetesVersion', version?.replace(/^v/, '') || undefined, 'spec.version'],
    ['networkProfile.serviceCidr', services?.cidrBlocks[0], `${network}.services`],
    ['networkProfile.podCidr', pods?.cidrBlocks[0], `${network}.pods`],
  ]);
  const withPools = pools?.length
    ? put(resource, ['spec', 'agentPoolProfiles'], pools.map(profileOf))
    : resource;
  return withCredentials(withPools, cluster.metadata.name);
}

/** AKS creates no cluster without pools; once it has them, only their own objects may speak for them. */
export function needsProfiles(stored: UntypedObject | undefined): boolean {
  const reported = valueAt(stored, 'status', 'agentPoolProfiles');
  if (Array.isArray(reported) && reported.length > 0) return false;
  // A move loses the status, but not the fact that they were taken out of the spec.
  return !stored || valueAt(stored, 'spec', 'agentPoolProfiles') !== undefined;
}

/** The ManagedClustersAgentPool to apply. */
export function completeAgentPool(
  inline: UntypedObject,
  machinePool: MachinePool,
  stored: UntypedObject | undefined,
): UntypedObject {
  const { replicas, template } = machinePool.spec;
  const name = nameOf(machinePool);
  const resource = withValues(inline, [
    ['orchestratorVersion', template.spec.version?.replace(/^v/, '') || undefined, `${name}'s version`],
  ]);
  // AKS needs a count to start from. After that, ASO would undo the autoscaler's work with it.
  const hasStarted =
    stored &&
    (numberAt(stored, 'status', 'count') !== undefined || numberAt(stored, 'spec', 'count') === undefined);
  if (autoscalerOf(inline, machinePool) !== undefined && hasStarted) {
    return { ...resource, spec: without(resource.spec ?? {}, ['count']) };
  }
  return withValues(resource, [['count', replicas, `${name}'s spec.replicas`]]);
}

/** What the MachinePool's annotation `replicas-managed-by` should say. */
export function autoscalerOf(agentPool: UntypedObject, machinePool: MachinePool): string | undefined {
  const current = machinePool.metadata.annotations?.[ANNOTATIONS.replicasManagedBy];
  if (valueAt(agentPool, 'spec', 'enableAutoScaling') !== true) return current === AKS ? undefined : current;
  if (current === undefined || current === AKS) return AKS;
  throw incompatible(
    `${nameOf(agentPool)} sets spec.enableAutoScaling, but ${nameOf(machinePool)} is scaled by "${current}"; ` +
      `remove that field, or the annotation ${ANNOTATIONS.replicasManagedBy}`,
  );
}

function profileOf(agentPool: UntypedObject): object {
  return { ...without(agentPool.spec ?? {}, NOT_IN_PROFILES), name: azureNameOf(agentPool) };
}

function withCredentials(resource: UntypedObject, cluster: string): UntypedObject {
  const path = ['spec', 'operatorSpec', 'secrets'];
  if (['adminCredentials', 'userCredentials'].some((key) => valueAt(resource, ...path, key))) return resource;
  // Without local accounts Azure gives out no administrator's, and a user's is of no use until it has a token.
  const [field, name] = valueAt(resource, 'spec', 'disableLocalAccounts')
    ? ['userCredentials', `${cluster}-user-kubeconfig`]
    : ['adminCredentials', kubeconfigSecretName(cluster)];
  return put(resource, [...path, field], { name, key: 'value' });
}

function withValues(
  resource: UntypedObject,
  values: [field: string, value: string | number | undefined, source: string][],
): UntypedObject {
  return values.reduce((result, [field, value, source]) => {
    if (value === undefined) return result;
    const path = ['spec', ...field.split('.')];
    const given = valueAt(result, ...path) ?? value;
    if (given === value) return put(result, path, value);
    throw incompatible(
      `${nameOf(resource)} sets spec.${field} to ${stringifyJson(given)}, but ${source} makes it ` +
        `${stringifyJson(value)}; remove one of the two`,
    );
  }, resource);
}

function put<T>(root: T, [key, ...rest]: string[], value: unknown): T {
  if (key === undefined) return value as T;
  return { ...(isRecord(root) && root), [key]: put(valueAt(root, key), rest, value) } as T;
}

function incompatible(message: string): TerminalError {
  return new TerminalError('IncompatibleValue', message);
}
