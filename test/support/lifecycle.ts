import { randomBytes } from 'node:crypto';
import { AZURE_KINDS } from '../../src/api/azure/kinds.ts';
import { BOOTSTRAP_KINDS, CONTROL_PLANE_KINDS } from '../../src/api/kubeadm/kinds.ts';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { conditionOf } from '../../src/api/lifecycle/contract.ts';
import { CORE_KINDS } from '../../src/api/lifecycle/kinds.ts';
import { LOCAL_KINDS } from '../../src/api/local/kinds.ts';
import { CustomResourceDefinition, Namespace, Secret, typeMeta } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { Lifecycle } from '../../src/lifecycle/context.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { eventually } from '../../src/testing/index.ts';
import { admin, config } from './runtime-cluster.ts';
import { openScope } from './runtime-scopes.ts';
import { STAND_IN_DEFINITIONS } from './stand-in-provider.ts';

// Lifecycle controllers in the test's own process, each set limited to one namespace of the shared API server. That
// serves only the stored versions, and collects no garbage.

export { admin, config };

let installed;

/** Applies CRDs, and waits until they can be watched without a retry, which on a manual clock would never come. */
export async function installDefinitions(definitions, client = admin) {
  await Promise.all(
    definitions.map(async (crd) => {
      await untilServed(
        client,
        (await client.find(CustomResourceDefinition, crd.metadata)) ?? (await client.apply(crd)),
      );
      const { name } = crd.spec.versions.find(({ storage }) => storage);
      const kind = { apiVersion: `${crd.spec.group}/${name}`, kind: crd.spec.names.kind };
      for await (const { type } of client.watch(kind)) if (type === 'alive') break;
    }),
  );
}

const ALL_KINDS = [...CORE_KINDS, ...BOOTSTRAP_KINDS, ...CONTROL_PLANE_KINDS, ...AZURE_KINDS, ...LOCAL_KINDS];

function definitionsOf(kinds) {
  return kinds.map((kind) => {
    const crd = kind.crd();
    const labels = crd.metadata.labels ?? { 'cluster.x-k8s.io/v1beta2': crd.spec.versions[0].name };
    return { ...crd, metadata: { ...crd.metadata, labels } };
  });
}

/** A new namespace, and short ways to act in it. Without `kinds`, every lifecycle kind is served. */
export async function newLifecycleNamespace(kinds) {
  await (kinds
    ? installDefinitions(definitionsOf(kinds))
    : (installed ??= installDefinitions([...definitionsOf(ALL_KINDS), ...STAND_IN_DEFINITIONS])));
  const namespace = `lifecycle-${randomBytes(4).toString('hex')}`;
  await admin.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
  const at = (name) => ({ namespace, name });
  const create = (kind, name, spec, metadata) =>
    admin.create({ ...typeMeta(kind), metadata: { ...at(name), ...metadata }, spec });
  const find = (kind, name) => admin.find(kind, at(name));
  return {
    namespace,
    at,
    create,
    find,
    list: async (kind) => (await admin.list(kind, { namespace })).items,
    patch: (kind, name, change) => admin.patch(kind, at(name), change),
    patchStatus: (kind, name, status) => admin.patch(kind, at(name), { status }, { subresource: 'status' }),
    remove: (kind, name) => admin.delete(kind, at(name)),
    cluster: (name, spec = {}, metadata) => create(Cluster, name, spec, metadata),
    /** Waits until the condition has this status, and gives it. */
    untilCondition: (kind, name, type, status = 'True') =>
      eventually(
        async () => conditionOf(await find(kind, name), type),
        (found) => found?.status === status,
      ),
    untilGone: (kind, name) =>
      eventually(
        () => find(kind, name),
        (found) => found === undefined,
      ),
    /** By default the shared API server also plays the workload cluster, so give its Nodes unique names. */
    giveKubeconfig: (cluster, target = config) =>
      admin.apply({
        ...typeMeta(Secret),
        metadata: { ...at(`${cluster}-kubeconfig`), labels: { 'cluster.x-k8s.io/cluster-name': cluster } },
        data: { value: btoa(formatKubeconfig({ [cluster]: target })) },
      }),
    /** Starts controllers, such as `startCore`, until the test ends or `scope` is stopped. */
    run: (starts, options = {}) => {
      const opened = openScope({ name: 'fleetkeel', ...options });
      const lifecycle = new Lifecycle(opened.scope, config, namespace);
      for (const start of [starts].flat()) start(lifecycle);
      return { ...opened, lifecycle };
    },
  };
}
