import { Node, Secret, typeMeta } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { Connection } from '../../src/runtime/connection.ts';
import { startController } from '../../src/runtime/controller.ts';
import { startControlPlane } from '../../src/testing/index.ts';

// Azure, and Azure Service Operator in front of it, as far as either shows in Kubernetes. An FQDN is only ever
// reported: each kubeconfig names a control plane on loopback.

export const ResourceGroup = { apiVersion: 'resources.azure.com/v1api20200601', kind: 'ResourceGroup' };
export const ManagedCluster = {
  apiVersion: 'containerservice.azure.com/v1api20240901',
  kind: 'ManagedCluster',
};
export const AgentPool = { ...ManagedCluster, kind: 'ManagedClustersAgentPool' };
export const POLICY = 'serviceoperator.azure.com/reconcile-policy';

const PARENTS = { [ManagedCluster.kind]: ResourceGroup, [AgentPool.kind]: ManagedCluster };
const OPERATOR_NAMESPACE = 'serviceoperator.azure.com/operator-namespace';
const FINALIZER = 'serviceoperator.azure.com/finalizer';

/** A CRD that takes any fields, at the kind's version and at some others. */
export function minimalDefinition({ apiVersion, kind }, ...otherVersions) {
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [version, ...otherVersions].map((name) => ({
    name,
    served: true,
    storage: name === version,
    schema,
    subresources: { status: {} },
  }));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

/** What is in Azure, by paths such as `/group/cluster/pool`, and all that was ever made or deleted there. */
export class StandInAzure {
  resources = new Map();
  history = [];
  #backing;

  /** `backing` gives a new cluster's `{ config, client, stop }`. */
  constructor(backing = (name) => startControlPlane({ name })) {
    this.#backing = backing;
  }

  async put(path, kind, spec) {
    const before = this.resources.get(path);
    const isCluster = kind === ManagedCluster.kind;
    if (isCluster && !before && !spec.agentPoolProfiles?.some(({ mode }) => mode === 'System')) {
      throw new Error('A cluster needs a system pool');
    }
    const plane = before?.plane ?? (isCluster ? await this.#backing(nameIn(path)) : undefined);
    if (!before) this.history.push(`create ${path}`);
    this.resources.set(path, { ...before, kind, spec, plane });
    if (kind === AgentPool.kind) await this.scale(path, spec.count ?? before?.count ?? 0);
    for (const { name, ...profile } of before ? [] : (spec.agentPoolProfiles ?? [])) {
      await this.put(`${path}/${name}`, AgentPool.kind, profile);
    }
  }

  /** Also for a test that plays the autoscaler, of whose work ASO hears nothing. */
  async scale(path, count) {
    const pool = this.resources.get(path);
    const { client } = this.resources.get(parentIn(path)).plane;
    const had = pool.count ?? 0;
    pool.count = count;
    for (let index = had; index < count; index++) await client.create(nodeOf(path, index, pool.spec));
    for (let index = count; index < had; index++) {
      await client.delete(Node, nodeOf(path, index, pool.spec).metadata);
    }
  }

  async delete(path) {
    const resource = this.resources.get(path);
    if (!resource) return;
    for (const child of this.childrenOf(path)) await this.delete(child);
    if (resource.kind === AgentPool.kind) await this.scale(path, 0);
    this.resources.delete(path);
    this.history.push(`delete ${path}`);
    await resource.plane?.stop();
  }

  childrenOf(path) {
    return [...this.resources.keys()].filter((other) => parentIn(other) === path);
  }

  statusOf(path) {
    const { kind, spec, count } = this.resources.get(path);
    if (kind !== ManagedCluster.kind) return { id: path, count };
    return {
      id: path,
      fqdn: `${nameIn(path)}.hcp.invalid`,
      currentKubernetesVersion: spec.kubernetesVersion,
      nodeResourceGroup: nodeGroupOf(path),
      agentPoolProfiles: this.childrenOf(path).map((child) => ({ name: nameIn(child) })),
      aadProfile: spec.aadProfile,
      disableLocalAccounts: spec.disableLocalAccounts,
    };
  }

  /** Ends what a test has left. */
  async stop() {
    for (const path of this.childrenOf('')) await this.delete(path);
  }
}

/** Runs on a management API until the scope stops. Two of them may share one Azure. */
export function startStandInOperator(scope, config, azure, namespace) {
  const cluster = new Connection(scope, config, { critical: false });
  const { client } = cluster;
  const informers = Object.fromEntries(
    [ResourceGroup, ManagedCluster, AgentPool].map((kind) => [
      kind.kind,
      cluster.informer(kind, { namespace }),
    ]),
  );
  const parentOf = ({ kind, metadata, spec }) =>
    informers[PARENTS[kind]?.kind]?.get({ namespace: metadata.namespace, name: spec.owner.name });

  /** ASO acts on a change of the spec or the policy, and otherwise only once an hour. */
  const synced = new Map();

  async function reconcile(object, { status }) {
    const { metadata, kind, spec } = object;
    const policy = metadata.annotations?.[POLICY] ?? 'manage';
    if (metadata.deletionTimestamp) {
      if (policy === 'manage' && status.value.id) await azure.delete(status.value.id);
      return;
    }
    const report = (reason, message) =>
      status.set({ type: 'Ready', status: reason === 'Succeeded' ? 'True' : 'False', reason, message });
    const state = `${metadata.generation} ${policy}`;
    if (synced.get(metadata.uid) === state) return;
    const parent = parentOf(object);
    if (PARENTS[kind] && !parent?.status?.id) {
      return report('WaitingForOwner', `${spec.owner.name} is not ready`);
    }
    if (await claim(object, parent)) return;
    const credential = metadata.annotations['serviceoperator.azure.com/credential-from'];
    if (credential && !(await client.find(Secret, { namespace: metadata.namespace, name: credential }))) {
      report('SecretNotFound', `There is no Secret ${credential}`);
      throw new Error(`There is no Secret ${credential}`);
    }
    const path = `${parent?.status.id ?? ''}/${spec.azureName ?? metadata.name}`;
    if (policy !== 'skip') {
      await azure.put(path, kind, spec).catch((error) => {
        report('Failed', error.message);
        throw error;
      });
    }
    if (!azure.resources.has(path)) return report('AzureResourceNotFound', `There is no ${path}`);
    if (kind === ManagedCluster.kind) await writeKubeconfigs(object, azure.resources.get(path).plane.config);
    status.assign(azure.statusOf(path));
    report('Succeeded', '');
    synced.set(metadata.uid, state);
  }

  async function claim(object, parent) {
    const { annotations, ownerReferences = [], resourceVersion } = object.metadata;
    const lacksParent = parent && !ownerReferences.some(({ uid }) => uid === parent.metadata.uid);
    if (annotations?.[OPERATOR_NAMESPACE] && !lacksParent) return false;
    const metadata = {
      resourceVersion,
      annotations: { [OPERATOR_NAMESPACE]: 'azureserviceoperator-system' },
      ...(lacksParent && { ownerReferences: [...ownerReferences, referenceTo(parent)] }),
    };
    return client.patch(object, object.metadata, { metadata });
  }

  async function writeKubeconfigs(object, plane) {
    for (const [type, { name, key }] of Object.entries(object.spec.operatorSpec?.secrets ?? {})) {
      const at = { namespace: object.metadata.namespace, name };
      const needsLogin = type === 'userCredentials' && object.spec.aadProfile?.managed;
      const text = formatKubeconfig({ aks: needsLogin ? { ...plane, user: undefined } : plane });
      const exec = 'user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubelogin}}';
      const data = { [key]: btoa(needsLogin ? text.replace('user: {}', exec) : text) };
      const stored = await client.find(Secret, at);
      if (stored && !stored.metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid)) {
        throw new Error(`The Secret ${name} is not owned by ${object.kind} ${object.metadata.name}`);
      }
      const metadata = { ...at, ownerReferences: [referenceTo(object)] };
      await (stored
        ? client.patch(Secret, at, { data })
        : client.create({ ...typeMeta(Secret), metadata, data }));
    }
  }

  for (const [kind, informer] of Object.entries(informers)) {
    const controller = startController(scope, {
      name: kind,
      cluster,
      for: informer,
      finalizer: FINALIZER,
      concurrency: 1,
      reconcile,
    });
    if (PARENTS[kind]) {
      controller.watches(informers[PARENTS[kind].kind], () =>
        informer.list().map(({ metadata }) => metadata),
      );
    }
  }
}

const nameIn = (path) => path.slice(path.lastIndexOf('/') + 1);
const parentIn = (path) => path.slice(0, path.lastIndexOf('/'));
const nodeGroupOf = (cluster) => `MC${cluster.replaceAll('/', '_')}_westeurope`;
const referenceTo = (object) => ({
  ...typeMeta(object),
  name: object.metadata.name,
  uid: object.metadata.uid,
});

function nodeOf(pool, index, { orchestratorVersion }) {
  const group = nodeGroupOf(parentIn(pool));
  const set = `aks${pool.replaceAll('/', '-')}-vmss`;
  const labels = {
    'kubernetes.azure.com/agentpool': nameIn(pool),
    'kubernetes.azure.com/cluster': group.slice(0, 63),
  };
  const providerID = `azure:///subscriptions/0/resourceGroups/${group.toLowerCase()}/providers/Microsoft.Compute/virtualMachineScaleSets/${set}/virtualMachines/${index}`;
  return {
    ...typeMeta(Node),
    metadata: { name: `${set}${index}`, labels },
    spec: { providerID },
    status: {
      conditions: [{ type: 'Ready', status: 'True' }],
      nodeInfo: { kubeletVersion: `v${orchestratorVersion}` },
    },
  };
}
