import type { Cluster } from '../../api/lifecycle/cluster.ts';
import {
  dataSecretNameOf,
  hasAnnotation,
  isProvisioned,
  numberAt,
  textAt,
} from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS, FINALIZERS } from '../../api/lifecycle/keys.ts';
import { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { valueAt } from '../../kube/json.ts';
import { Node } from '../../kube/kinds.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import { findCondition } from '../../runtime/conditions.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { during, gatesOf, summary, unless } from '../conditions.ts';
import type { Lifecycle } from '../context.ts';
import { partsOf, startPartController } from '../controller.ts';
import { withV } from '../machines.ts';
import { save } from '../ownership.ts';
import type { Workload } from '../workloads.ts';
import { nodeFor } from './node.ts';
import { claimPart, found, inCluster, partCondition, removePart, withReplicas } from './parts.ts';
import { poolNameOf, syncPoolMachines } from './pool-machines.ts';

type Context = ReconcileContext<MachinePool>;

export function startMachinePools(lifecycle: Lifecycle): void {
  const pools = lifecycle.informer(MachinePool);
  const controller = startPartController(lifecycle, {
    name: 'machine-pool',
    kind: MachinePool,
    finalizer: FINALIZERS.machinePool,
    reconcile: (pool, cluster, context) => reconcilePool(lifecycle, pool, cluster, context),
    remove: (pool, cluster, context) => removePool(lifecycle, pool, cluster, context),
  }).owns(lifecycle.informer(Machine));
  lifecycle.externals.follow(controller, pools, ({ spec: { template } }) => [
    template.spec.infrastructureRef,
    template.spec.bootstrap.configRef,
  ]);
  lifecycle.externals.onChange((object) => {
    const name = poolNameOf(object);
    if (name) controller.enqueue({ namespace: object.metadata.namespace, name }, 'new');
  });
  lifecycle.workloads.onChange((cluster) => {
    for (const { metadata } of partsOf(pools, cluster)) controller.enqueue(metadata, 'new');
  });
}

async function reconcilePool(
  lifecycle: Lifecycle,
  stored: MachinePool,
  cluster: Cluster,
  context: Context,
): Promise<void> {
  const { status } = context;
  const { template } = stored.spec;
  const { bootstrap, infrastructureRef, version } = template.spec;
  const config = bootstrap.configRef && (await claimPart(lifecycle, stored, bootstrap.configRef));
  const part = await claimPart(lifecycle, stored, infrastructureRef);
  // Under the new contract too, providers of pools report only this.
  const isReady = isProvisioned(found(part)) || valueAt(part.object, 'status', 'ready') === true;

  // Unlike a Machine's, a pool's bootstrap data may be replaced.
  const dataSecretName = dataSecretNameOf(found(config)) ?? bootstrap.dataSecretName;
  const reported = isReady
    ? ((valueAt(part.object, 'spec', 'providerIDList') ?? []) as string[])
    : (stored.spec.providerIDList ?? []);
  const wanted = withReplicas(inCluster(stored, cluster));
  const spec = {
    ...wanted.spec,
    providerIDList: reported.length > 0 ? reported : undefined,
    template: {
      ...template,
      spec: { ...template.spec, version: withV(version), bootstrap: { ...bootstrap, dataSecretName } },
    },
  };
  const pool = await save(lifecycle.client, stored, { ...wanted, spec });

  const infrastructureProvisioned = status.value.initialization?.infrastructureProvisioned || isReady;
  status.assign({
    initialization: { bootstrapDataSecretCreated: dataSecretName !== undefined, infrastructureProvisioned },
    replicas: numberAt(part.object, 'status', 'replicas') ?? reported.length,
  });
  status.set(
    config
      ? partCondition('BootstrapConfigReady', config, dataSecretName !== undefined)
      : unless('BootstrapConfigReady', undefined),
  );
  status.set(partCondition('InfrastructureReady', part, isReady));

  const machineKind = textAt(part.object, 'status', 'infrastructureMachineKind');
  try {
    if (machineKind && !isBeingDeleted(cluster)) await syncPoolMachines(lifecycle, pool, machineKind);
    const workload = infrastructureProvisioned ? lifecycle.workloads.find(cluster.metadata) : undefined;
    if (workload?.nodes) await syncNodes(workload, pool, context, { hasMachines: machineKind !== undefined });
  } finally {
    report(pool, context);
  }
}

async function syncNodes(
  workload: Workload,
  pool: MachinePool,
  { status }: Context,
  { hasMachines }: { hasMachines: boolean },
): Promise<void> {
  const nodes = (pool.spec.providerIDList ?? []).flatMap((id) => workload.nodeWith(id) ?? []);
  const retired = (status.value.nodeRefs ?? [])
    .flatMap(({ name = '' }) => workload.nodes?.get(name) ?? [])
    .filter((node) => !nodes.includes(node));
  const wanted = pool.spec.template.spec.version;
  const ready = nodes.filter(isNodeReady).length;
  // A provider's list can lag behind its cloud, so a Node that still answers is kept, and looked at again.
  const alive = retired.filter(isNodeReady);
  for (const { metadata } of retired.filter((node) => !alive.includes(node))) {
    await workload.client.delete(Node, metadata, { preconditions: { uid: metadata.uid } });
  }
  status.assign({
    nodeRefs: [...nodes, ...alive].map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      apiVersion,
      kind,
      name,
      uid,
    })),
    readyReplicas: ready,
    availableReplicas: ready,
    upToDateReplicas: nodes.filter(
      (node) => !wanted || releaseOf(node.status?.nodeInfo?.kubeletVersion) === releaseOf(wanted),
    ).length,
  });
  const source = { ...pool, metadata: { ...pool.metadata, ...pool.spec.template.metadata } };
  for (const node of hasMachines ? [] : nodes) await save(workload.client, node, nodeFor(node, source));
}

function report(pool: MachinePool, { status }: Context): void {
  const { replicas: desired = 1 } = pool.spec;
  const { readyReplicas = 0, replicas = 0, initialization } = status.value;
  const scaling = hasAnnotation(pool, ANNOTATIONS.replicasManagedBy)
    ? 'Scaling'
    : readyReplicas < desired
      ? 'ScalingUp'
      : 'ScalingDown';
  const early = initialization?.bootstrapDataSecretCreated ? 'Provisioning' : 'Pending';
  status.assign({
    phase: initialization?.infrastructureProvisioned
      ? readyReplicas === desired
        ? 'Running'
        : scaling
      : early,
  });
  status.set(
    unless(
      'MachinesReady',
      readyReplicas < desired ? `${readyReplicas} of ${desired} Nodes are ready` : undefined,
    ),
  );
  status.set(during('ScalingUp', replicas < desired ? `From ${replicas} to ${desired} replicas` : undefined));
  status.set(
    during('ScalingDown', replicas > desired ? `From ${replicas} to ${desired} replicas` : undefined),
  );
  status.set(
    summary(
      'Available',
      status.value.conditions ?? [],
      gatesOf('BootstrapConfigReady', 'InfrastructureReady', 'MachinesReady'),
    ),
  );
}

async function removePool(
  lifecycle: Lifecycle,
  pool: MachinePool,
  cluster: Cluster | undefined,
  { status }: Context,
): Promise<string | undefined> {
  status.assign({ phase: 'Deleting' });
  const { infrastructureRef, bootstrap } = pool.spec.template.spec;
  const obstacle =
    (await removePart(lifecycle, pool, infrastructureRef)) ??
    (await removePart(lifecycle, pool, bootstrap.configRef));
  if (obstacle || !cluster || isBeingDeleted(cluster)) return obstacle;
  // A cluster that is out of reach does not hold the pool up: its cloud controller removes such Nodes too.
  const workload = lifecycle.workloads.find(cluster.metadata);
  for (const { metadata } of (pool.spec.providerIDList ?? []).flatMap((id) => workload?.nodeWith(id) ?? [])) {
    await workload?.client.delete(Node, metadata, { preconditions: { uid: metadata.uid } });
  }
  return undefined;
}

function isNodeReady({ status }: Node): boolean {
  return findCondition(status, 'Ready')?.status === 'True';
}

/** Clouds add suffixes of their own. */
function releaseOf(version = ''): string | undefined {
  return /\d+\.\d+\.\d+/.exec(version)?.[0];
}
