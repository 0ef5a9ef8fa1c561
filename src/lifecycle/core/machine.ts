import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { dataSecretNameOf, isProvisioned, textAt } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS, FINALIZERS } from '../../api/lifecycle/keys.ts';
import { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import { MachineSet } from '../../api/lifecycle/machine-set.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { valueAt } from '../../kube/json.ts';
import type { Node } from '../../kube/kinds.ts';
import { keyOf, timestamp, type KubeObject } from '../../kube/object.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { controllerName } from '../../runtime/owners.ts';
import { condition, unless } from '../conditions.ts';
import type { Lifecycle } from '../context.ts';
import { partsOf, startPartController } from '../controller.ts';
import { withV } from '../machines.ts';
import { controlledBy, save } from '../ownership.ts';
import { removeMachine } from './machine-deletion.ts';
import { deploymentOf } from './machine-set.ts';
import { nodeConditions, reportReadiness, setPhase } from './machine-status.ts';
import { nodeFor } from './node.ts';
import { claimPart, found, inCluster, partCondition } from './parts.ts';
import { isCurrent } from './revisions.ts';

type Context = ReconcileContext<Machine>;
type Addresses = NonNullable<Machine['status']>['addresses'];

// Until then a Machine keeps what was last known of its Node, so that a short outage starts no rollout or repair.
const SILENCE_LIMIT_MS = 300_000;

export function startMachines(lifecycle: Lifecycle): void {
  const machines = lifecycle.informer(Machine);
  const controller = startPartController(lifecycle, {
    name: 'machine',
    kind: Machine,
    finalizer: FINALIZERS.machine,
    reconcile: (machine, cluster, context) => reconcileMachine(lifecycle, machine, cluster, context),
    remove: (machine, cluster, context) => removeMachine(lifecycle, machine, cluster, context),
  });
  lifecycle.externals.follow(controller, machines, ({ spec }) => [
    spec.infrastructureRef,
    spec.bootstrap.configRef,
  ]);
  const sets = lifecycle.informer(MachineSet);
  controller.waitsFor(sets).waitsFor(lifecycle.informer(MachineDeployment));
  lifecycle.informer(MachineDeployment).subscribe(lifecycle.scope, ({ object, previous }) => {
    if (previous?.metadata.generation === object.metadata.generation) return;
    for (const { metadata } of controlledBy(sets, object).flatMap((set) => controlledBy(machines, set))) {
      controller.enqueue(metadata, 'new');
    }
  });
  const byProviderId = machines.index(({ metadata, spec }) => [
    `${keyOf({ ...metadata, name: spec.clusterName })} ${spec.providerID}`,
  ]);
  lifecycle.workloads.onChange((cluster, node) => {
    const concerned = node
      ? byProviderId(`${keyOf(cluster)} ${node.spec?.providerID ?? ''}`)
      : partsOf(machines, cluster);
    for (const { metadata } of concerned) controller.enqueue(metadata, 'new');
  });
}

async function reconcileMachine(
  lifecycle: Lifecycle,
  stored: Machine,
  cluster: Cluster,
  context: Context,
): Promise<void> {
  const { status } = context;
  const { bootstrap, infrastructureRef } = stored.spec;
  const config = bootstrap.configRef && (await claimPart(lifecycle, stored, bootstrap.configRef));
  const part = await claimPart(lifecycle, stored, infrastructureRef);
  const infrastructure = found(part);
  const reported = isProvisioned(infrastructure) ? infrastructure?.object : undefined;

  const dataSecretName = bootstrap.dataSecretName ?? dataSecretNameOf(found(config));
  const providerID = stored.spec.providerID || textAt(reported, 'spec', 'providerID');
  const failureDomain = textAt(reported, 'spec', 'failureDomain') ?? stored.spec.failureDomain;
  const spec = {
    ...stored.spec,
    version: withV(stored.spec.version),
    bootstrap: { ...bootstrap, dataSecretName },
    providerID,
    failureDomain,
  };
  const machine = await save(lifecycle.client, stored, { ...inCluster(stored, cluster), spec });

  const infrastructureProvisioned =
    status.value.initialization?.infrastructureProvisioned || Boolean(reported && providerID);
  const hasData = dataSecretName !== undefined;
  status.assign({
    initialization: { bootstrapDataSecretCreated: hasData, infrastructureProvisioned },
    certificatesExpiryDate: certificatesExpiry([machine, config?.object]),
    ...(reported && {
      addresses: valueAt(reported, 'status', 'addresses') as Addresses,
      failureDomain: textAt(reported, 'status', 'failureDomain'),
    }),
  });
  status.set(
    config
      ? partCondition('BootstrapConfigReady', config, hasData)
      : unless('BootstrapConfigReady', undefined),
  );
  status.set(partCondition('InfrastructureReady', part, Boolean(reported)));
  reportRevision(lifecycle, machine, context);
  const node = observeNode(lifecycle, machine, context);
  setPhase(
    status,
    status.value.nodeRef
      ? 'Running'
      : infrastructureProvisioned
        ? 'Provisioned'
        : hasData
          ? 'Provisioning'
          : 'Pending',
    lifecycle.clock,
  );
  reportReadiness(machine, context, lifecycle.clock);

  const workload = node && lifecycle.workloads.find(cluster.metadata);
  const isInterruptible = valueAt(infrastructure?.object, 'status', 'interruptible') === true;
  if (node && workload) {
    await save(
      workload.client,
      node,
      nodeFor(node, { ...machine, status: status.value }, { isInterruptible }),
    );
  }
}

/** Any other owner, such as a control plane, sets `UpToDate` itself. */
function reportRevision(lifecycle: Lifecycle, machine: Machine, { status, requeueAfter }: Context): void {
  const { namespace } = machine.metadata;
  const set = lifecycle
    .informer(MachineSet)
    .get({ namespace, name: controllerName(machine, MachineSet) ?? '' });
  if (!set) return;
  const [deployment, now] = [deploymentOf(lifecycle, set), lifecycle.clock.now()];
  const isOutdated = deployment && !isCurrent(set, deployment, now);
  status.set(
    unless(
      'UpToDate',
      isOutdated ? `MachineDeployment ${deployment.metadata.name} has a newer revision` : undefined,
    ),
  );
  const dueIn = Date.parse(deployment?.spec.rollout?.after ?? '') - now;
  if (dueIn > 0) requeueAfter(dueIn);
}

function observeNode(
  { workloads, clock }: Lifecycle,
  { metadata, spec }: Machine,
  { status, requeueAfter }: Context,
): Node | undefined {
  const unknown = (reason: string, message: string, holds?: false): undefined => {
    for (const type of ['NodeReady', 'NodeHealthy']) status.set(condition(type, holds, reason, message));
  };
  if (!spec.providerID) return unknown('NodeDoesNotExist', 'Waiting for a provider ID');
  const workload = workloads.find({ namespace: metadata.namespace, name: spec.clusterName });
  if (!workload?.nodes) {
    const patience = SILENCE_LIMIT_MS - (clock.now() - (workload?.silentSince ?? clock.now()));
    if (workload && status.value.nodeRef && patience > 0) {
      requeueAfter(patience);
      return undefined;
    }
    return unknown('ConnectionDown', workload?.problem ?? "Waiting for the cluster's kubeconfig");
  }
  const node = workload.nodeWith(spec.providerID);
  const known = status.value.nodeRef?.name;
  if (!node) {
    return known
      ? unknown('NodeDeleted', `Node ${known} was deleted`, false)
      : unknown('NodeDoesNotExist', `Waiting for a Node with the provider ID ${spec.providerID}`);
  }
  status.assign({ nodeRef: { name: node.metadata.name }, nodeInfo: { ...node.status?.nodeInfo } });
  for (const each of nodeConditions(node)) status.set(each);
  return node;
}

function certificatesExpiry(sources: (KubeObject | undefined)[]): string | undefined {
  const [time] = sources
    .map((source) => Date.parse(source?.metadata.annotations?.[ANNOTATIONS.certificatesExpiry] ?? ''))
    .filter(Number.isFinite);
  return time === undefined ? undefined : timestamp(time);
}
