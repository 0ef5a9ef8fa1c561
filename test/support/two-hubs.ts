import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { CORE_KINDS } from '../../src/api/lifecycle/kinds.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { Provider } from '../../src/api/provider/provider.ts';
import { moveToHub } from '../../src/install/move/move.ts';
import { Client, ConfigMap, Namespace, Secret, typeMeta } from '../../src/kube/index.ts';
import { without } from '../../src/kube/json.ts';
import { eventually, startControlPlane } from '../../src/testing/index.ts';
import { installDefinitions } from './lifecycle.ts';
import { NewProvider } from './stand-in-provider.ts';

export const POLICY = 'serviceoperator.azure.com/reconcile-policy';
export const PAUSED = 'cluster.x-k8s.io/paused';
export const BLOCK_MOVE = 'clusterctl.cluster.x-k8s.io/block-move';
export const MOVE = 'clusterctl.cluster.x-k8s.io/move';

/** A kind that takes any fields. */
export function looseKind(apiVersion, kind, { scope = 'Namespaced', ...metadata } = {}) {
  const [group, name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
  const crd = () => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, ...metadata },
    spec: { group, scope, names: { kind, plural }, versions },
  });
  return { apiVersion, kind, crd };
}

/** Like Azure Service Operator's, its CRD has no label of clusterctl's. */
export const ResourceGroup = looseKind('resources.azure.com/v1api20200601', 'ResourceGroup');

/** Two API servers with garbage collectors and the same kinds, for one file. */
export function twoHubs(moreKinds = []) {
  const hubs = { source: undefined, target: undefined };
  const kinds = [...CORE_KINDS, Provider, ResourceGroup, ...moreKinds];
  const definitions = [...kinds.map((kind) => kind.crd()), ...NewProvider.definitions];
  beforeAll(async () => {
    await Promise.all(
      Object.keys(hubs).map(async (name) => {
        hubs[name] = await startControlPlane({ name, controllers: true });
        await installDefinitions(definitions, hubs[name].client);
      }),
    );
  });
  afterAll(() => Promise.all([hubs.source?.stop(), hubs.target?.stop()]));
  const compared = [
    Cluster,
    Machine,
    NewProvider.Cluster,
    NewProvider.Machine,
    ResourceGroup,
    Secret,
    ConfigMap,
  ];

  /** A new namespace on the source, and short ways to act in it on either hub. */
  async function newNamespace() {
    const namespace = `move-${randomBytes(4).toString('hex')}`;
    const [source, target] = [hubs.source, hubs.target].map((plane) => sideOf(plane, namespace, compared));
    await source.createNamespace();
    const said = [];
    const run = { namespace, timeoutMs: 60_000, progress: (message) => said.push(message) };
    const move = (options = {}, [from, to] = [source.client, target.client]) =>
      moveToHub(from, to, { ...run, ...options });
    return { namespace, source, target, run, said, move };
  }
  return { hubs, newNamespace };
}

export function ownedBy(...owners) {
  const references = owners.map((it) => ({ ...typeMeta(it), name: it.metadata.name, uid: it.metadata.uid }));
  return { ownerReferences: references };
}

function sideOf({ client, config, kubeconfig }, namespace, compared) {
  const at = (name) => ({ namespace, name });
  const list = async (kind) => (await client.list(kind, { namespace })).items;
  async function create(kind, name, { status, ...content } = {}, metadata = {}) {
    const object = await client.create({
      ...typeMeta(kind),
      metadata: { ...at(name), ...metadata },
      ...content,
    });
    return status ? client.patch(kind, object.metadata, { status }, { subresource: 'status' }) : object;
  }
  return {
    client,
    config,
    kubeconfig,
    at,
    list,
    create,
    createNamespace: () => client.apply({ ...typeMeta(Namespace), metadata: { name: namespace } }),
    find: (kind, name) => client.find(kind, at(name)),
    patch: (kind, name, change, call) => client.patch(kind, at(name), change, call),
    annotate: (kind, name, annotations) => client.patch(kind, at(name), { metadata: { annotations } }),
    cluster: (name, spec = {}, metadata = {}) =>
      create(
        Cluster,
        name,
        { spec, status: { phase: 'Provisioned', initialization: { infrastructureProvisioned: true } } },
        { finalizers: ['cluster.cluster.x-k8s.io'], ...metadata },
      ),
    machine: (name, cluster, status = { nodeRef: { name } }) =>
      create(
        Machine,
        name,
        {
          spec: {
            clusterName: cluster.metadata.name,
            bootstrap: { dataSecretName: '' },
            infrastructureRef: NewProvider.Machine.reference(name),
          },
          status,
        },
        { ...ownedBy(cluster), finalizers: ['machine.cluster.x-k8s.io'] },
      ),
    /** By kind and name, all of each object that should be the same on either hub. */
    async contents(kinds = compared) {
      const objects = (await Promise.all(kinds.map(list))).flat();
      const names = new Map(objects.map(({ kind, metadata }) => [metadata.uid, `${kind}/${metadata.name}`]));
      const entries = objects
        .filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt')
        .map((object) => {
          const { uid, labels, annotations, finalizers, deletionTimestamp, ownerReferences } =
            object.metadata;
          const owners = ownerReferences?.map((owner) => names.get(owner.uid) ?? 'unknown');
          const metadata = { labels, annotations, finalizers, deletionTimestamp, owners };
          return [names.get(uid), { ...without(object, ['metadata']), ...metadata }];
        });
      return Object.fromEntries(entries);
    },
  };
}

/**
 * Watches a hub for any state in which a provider or Azure's operator would delete something real. The function
 * that it gives waits until the watches have caught up, and expects that there was none.
 */
export async function guardInfrastructure(client, kinds = [Machine, NewProvider.Machine, ResourceGroup]) {
  const stop = new AbortController();
  const harmed = [];
  const living = new Set();
  async function follow(kind, onListed) {
    for await (const { type, object, items } of client.watch(kind, { signal: stop.signal })) {
      if (type === 'listed') onListed(items.forEach(({ metadata }) => living.add(metadata.uid)));
      if (!object) continue;
      const { uid, name, annotations = {}, deletionTimestamp } = object.metadata;
      const isStopped = kind === ResourceGroup ? annotations[POLICY] === 'skip' : PAUSED in annotations;
      if ((deletionTimestamp || type === 'deleted') && !isStopped) harmed.push(`${kind.kind} ${name}`);
      living[type === 'deleted' ? 'delete' : 'add'](uid);
    }
  }
  const watches = [];
  await Promise.all(kinds.map((kind) => new Promise((listed) => watches.push(follow(kind, listed)))));
  onTestFinished(async () => {
    stop.abort();
    await Promise.all(watches);
  });
  return async function expectNoHarm() {
    await eventually(
      async () => (await Promise.all(kinds.map((kind) => client.list(kind)))).flatMap(({ items }) => items),
      (objects) => expect(new Set(objects.map(({ metadata }) => metadata.uid))).toEqual(living),
    );
    expect(harmed).toEqual([]);
  };
}

/**
 * Real clients of two hubs whose writes are made one at a time, each by way of `around(write, what, count)`.
 * Dry runs are no writes.
 */
export function steeredClients(sides, around) {
  let count = 0;
  let queue = Promise.resolve();
  return sides.map(({ config }) => {
    const client = new Client(config);
    onTestFinished(() => client.close());
    for (const verb of ['create', 'update', 'patch', 'delete']) {
      const send = client[verb].bind(client);
      client[verb] = (...args) => {
        if (args.at(-1)?.dryRun) return send(...args);
        const isCommit = args[0].data?.move?.includes('"committed"');
        const what = isCommit ? 'commit' : `${verb} ${args[0].kind} on ${config.name}`;
        const result = queue.then(() => around(() => send(...args), what, ++count));
        queue = Promise.allSettled([result]);
        return result;
      };
    }
    return client;
  });
}

export const data = (value) => ({ data: { value: btoa(value) } });

/** Gives a new namespace a cluster with a Machine, their providers' objects and two Secrets. */
export async function withCluster(scene) {
  const { source, target } = scene;
  const cluster = await source.cluster('edge', { infrastructureRef: NewProvider.Cluster.reference('edge') });
  const machine = await source.machine('worker', cluster);
  const [infrastructure] = await Promise.all([
    source.create(
      NewProvider.Cluster,
      'edge',
      { spec: {}, status: NewProvider.provisioned },
      ownedBy(cluster),
    ),
    source.create(
      NewProvider.Machine,
      'worker',
      {},
      { ...ownedBy(machine), finalizers: ['example.com/host'] },
    ),
    source.create(Secret, 'edge-kubeconfig', data('admin'), ownedBy(cluster)),
    source.create(Secret, 'edge-ca', data('authority')),
  ]);
  /** Expects the move to fail with this text before it has written anything. */
  async function expectRefusal(text, options = {}) {
    const writes = [];
    const clients = steeredClients([source, target], (write, what) => writes.push(what) && write());
    await expect(scene.move(options, clients)).rejects.toThrow(text);
    expect(writes).toEqual([]);
  }
  return { ...scene, cluster, machine, infrastructure, expectRefusal };
}
