import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { isPaused } from '../../api/lifecycle/contract.ts';
import { FINALIZERS } from '../../api/lifecycle/keys.ts';
import { ClusterResourceSet, ClusterResourceSetBinding } from '../../api/lifecycle/resource-set.ts';
import { messageOf } from '../../kube/errors.ts';
import { ConfigMap, Secret } from '../../kube/kinds.ts';
import { isBeingDeleted, timestamp, typeMeta, type KubeObject, type ObjectName } from '../../kube/object.ts';
import { formatSelector, matchesLabels } from '../../kube/selectors.ts';
import { sameIntent } from '../../runtime/change.ts';
import { startController, type ReconcileContext } from '../../runtime/controller.ts';
import { condition, unless } from '../conditions.ts';
import type { Lifecycle } from '../context.ts';
import { ownerReference, save } from '../ownership.ts';
import { applyResource, readResource, type Resource } from './resources.ts';

type Applied = NonNullable<NonNullable<ClusterResourceSetBinding['spec']['bindings']>[number]['resources']>;

const RETRY_MS = 10_000;

export function startResourceSets(lifecycle: Lifecycle): void {
  const { scope, management, clusters, workloads } = lifecycle;
  const [sets, bindings] = [
    lifecycle.informer(ClusterResourceSet),
    lifecycle.informer(ClusterResourceSetBinding),
  ];
  const watched = new Set<string | undefined>();

  const controller = startController(scope, {
    name: 'cluster-resource-set',
    cluster: management,
    for: sets,
    finalizer: FINALIZERS.resourceSet,
    async reconcile(set, context) {
      const { namespace } = set.metadata;
      const paused = isPaused(set, undefined);
      context.status.assign({ observedGeneration: set.metadata.generation });
      context.status.set(condition('Paused', paused, paused ? 'Paused' : 'NotPaused'));
      if (paused) {
        if (isBeingDeleted(set)) context.requeueAfter(RETRY_MS);
      } else if (isBeingDeleted(set)) {
        for (const binding of bindings.list(namespace)) await record(lifecycle, binding, set, undefined);
      } else {
        watchResources(namespace);
        await applySet(lifecycle, set, context);
      }
    },
  });
  for (const cache of [clusters, bindings, workloads.secrets]) controller.waitsFor(cache);

  function wake(
    { namespace }: ObjectName,
    isConcerned: (set: ClusterResourceSet) => boolean = () => true,
  ): void {
    for (const set of sets.list(namespace).filter(isConcerned)) controller.enqueue(set.metadata, 'new');
  }
  /** Only where there are sets, and only their names: a namespace may hold a great many. */
  function watchResources(namespace: string | undefined): void {
    if (watched.has(namespace)) return;
    watched.add(namespace);
    for (const kind of [ConfigMap, Secret]) {
      management
        .informer<KubeObject>(kind, { namespace, metadataOnly: true })
        .subscribe(scope, ({ object: { metadata } }) =>
          wake(metadata, ({ spec }) =>
            spec.resources.some((each) => each.kind === kind.kind && each.name === metadata.name),
          ),
        );
    }
  }
  clusters.subscribe(scope, ({ object, previous }) => {
    if (!previous || !sameIntent(previous, object) || isInitialised(previous) !== isInitialised(object)) {
      wake(object.metadata);
    }
  });
  workloads.onChange((cluster, node) => node ?? wake(cluster));
}

async function applySet(
  lifecycle: Lifecycle,
  set: ClusterResourceSet,
  { status, requeueAfter }: ReconcileContext<ClusterResourceSet>,
): Promise<void> {
  const { clusterSelector, resources: names } = set.spec;
  const problems: string[] = [];
  const note = (error: unknown): undefined => void problems.push(messageOf(error));
  const resources: Resource[] = [];
  for (const name of names) {
    const resource = await readResource(lifecycle.client, set, name).catch(note);
    if (resource) resources.push(resource);
  }
  const selected = (
    formatSelector(clusterSelector) === '' ? [] : lifecycle.clusters.list(set.metadata.namespace)
  ).filter(
    (cluster) =>
      matchesLabels(clusterSelector, cluster.metadata.labels) &&
      isInitialised(cluster) &&
      !isPaused(cluster, cluster) &&
      !isBeingDeleted(cluster),
  );
  // All at once, so that a cluster which does not answer delays no other.
  await Promise.all(selected.map((cluster) => applyTo(lifecycle, set, cluster, resources).catch(note)));
  status.set(unless('ResourcesApplied', problems.toSorted()[0], 'NotApplied'));
  if (problems.length > 0) requeueAfter(RETRY_MS);
}

async function applyTo(
  lifecycle: Lifecycle,
  set: ClusterResourceSet,
  cluster: Cluster,
  resources: Resource[],
): Promise<void> {
  const { name, namespace } = cluster.metadata;
  const bindings = lifecycle.informer(ClusterResourceSetBinding);
  let applied: Applied =
    bindings
      .get(cluster.metadata)
      ?.spec.bindings?.find((each) => each.clusterResourceSetName === set.metadata.name)?.resources ?? [];
  const failures: unknown[] = [];
  for (const { kind, name: resource, hash, objects } of resources) {
    const before = applied.find((each) => each.kind === kind && each.name === resource);
    if (before?.applied && (set.spec.strategy === 'ApplyOnce' || before.hash === hash)) continue;
    const workload = lifecycle.workloads.find(cluster.metadata);
    if (!workload) throw new Error(`Cluster ${name} has no kubeconfig yet`);
    try {
      await applyResource(workload.client, objects, set.spec.strategy);
    } catch (error) {
      // A later resource may bring what this one lacks.
      failures.push(error);
      continue;
    }
    applied = [
      ...applied.filter((each) => each !== before),
      { kind, name: resource, hash, applied: true, lastAppliedTime: timestamp(lifecycle.clock.now()) },
    ];
    const metadata = { name, namespace, ownerReferences: [ownerReference(cluster)] };
    const binding =
      bindings.get(metadata) ??
      (await lifecycle.client.create({
        ...typeMeta(ClusterResourceSetBinding),
        metadata,
        spec: { clusterName: name },
      }));
    await record(lifecycle, binding, set, applied);
  }
  if (failures.length > 0) throw failures[0];
}

async function record(
  { client }: Lifecycle,
  binding: ClusterResourceSetBinding,
  set: ClusterResourceSet,
  resources: Applied | undefined,
): Promise<void> {
  const clusterResourceSetName = set.metadata.name;
  const others = (binding.spec.bindings ?? []).filter(
    (each) => each.clusterResourceSetName !== clusterResourceSetName,
  );
  const bindings = resources ? [...others, { clusterResourceSetName, resources }] : others;
  await save(client, binding, { ...binding, spec: { ...binding.spec, bindings } });
}

function isInitialised({ status }: Cluster): boolean {
  return status?.initialization?.controlPlaneInitialized === true;
}
