import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { Cluster } from '../lifecycle/cluster.ts';
import { MachineDeployment } from '../lifecycle/machine-deployment.ts';
import { MachineHealthCheck } from '../lifecycle/machine-health-check.ts';
import { MachinePool } from '../lifecycle/machine-pool.ts';
import { MachineSet } from '../lifecycle/machine-set.ts';
import { Machine } from '../lifecycle/machine.ts';
import { ClusterResourceSet, ClusterResourceSetBinding } from '../lifecycle/resource-set.ts';
import { byName, each, nodeReference, reference, shownAs, strategy, versionedReference } from './codecs.ts';
import { duration } from './duration.ts';
import { conditions, counter, FAILURE, flag, NEW_COUNTERS, newFields, unavailable } from './old-status.ts';
import { changed, dropped, moved, onlyNew, under, type Table } from './table.ts';

export const DELETION_TIMEOUTS = ['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'];
export const MACHINE_NAMING = moved('spec.machineNamingStrategy', 'spec.machineNaming');

const MACHINE_SPEC: Table = [
  changed('bootstrap.configRef', reference),
  changed('infrastructureRef', reference),
  ...DELETION_TIMEOUTS.map((name) => moved(name, `deletion.${name}Seconds`, duration)),
];

const MACHINE_TEMPLATE: Table = [
  ...under('spec.template.spec', MACHINE_SPEC),
  moved('spec.minReadySeconds', 'spec.template.spec.minReadySeconds'),
];

const MACHINE_FLAGS: Table = [
  flag('infrastructureReady', 'infrastructureProvisioned'),
  flag('bootstrapReady', 'bootstrapDataSecretCreated'),
];

// The old Ready of a Cluster or a Machine does not wait for Nodes. Scripts rely on that: they install the CNI after it.

const cluster: Table = [
  changed('spec.controlPlaneRef', reference),
  changed('spec.infrastructureRef', reference),
  changed('status.failureDomains', byName()),
  flag('infrastructureReady', 'infrastructureProvisioned'),
  flag('controlPlaneReady', 'controlPlaneInitialized'),
  ...newFields('controlPlane', 'workers'),
  ...FAILURE,
  ...conditions({
    Ready: ['InfrastructureReady', 'ControlPlaneAvailable'],
    ControlPlaneInitialized: ['ControlPlaneInitialized'],
    ControlPlaneReady: ['ControlPlaneAvailable'],
    InfrastructureReady: ['InfrastructureReady'],
  }),
];

const machine: Table = [
  ...under('spec', MACHINE_SPEC),
  onlyNew('spec.minReadySeconds'),
  onlyNew('status.failureDomain'),
  changed('status.phase', shownAs('Updating', 'Running')),
  changed('status.nodeRef', nodeReference),
  ...MACHINE_FLAGS,
  ...FAILURE,
  ...conditions({
    Ready: ['BootstrapConfigReady', 'InfrastructureReady'],
    BootstrapReady: ['BootstrapConfigReady'],
    HealthCheckSucceeded: ['HealthCheckSucceeded'],
    InfrastructureReady: ['InfrastructureReady'],
    NodeHealthy: ['NodeHealthy'],
    OwnerRemediated: ['OwnerRemediated'],
  }),
];

const machineSet: Table = [
  ...MACHINE_TEMPLATE,
  MACHINE_NAMING,
  moved('spec.deletePolicy', 'spec.deletion.order'),
  ...NEW_COUNTERS,
  counter('readyReplicas'),
  counter('availableReplicas'),
  counter('fullyLabeledReplicas', 'replicas'),
  ...FAILURE,
  ...conditions({ Ready: ['MachinesReady'], MachinesReady: ['MachinesReady'] }),
];

const machineDeployment: Table = [
  ...MACHINE_TEMPLATE,
  MACHINE_NAMING,
  moved('spec.rolloutAfter', 'spec.rollout.after'),
  moved('spec.strategy.rollingUpdate.deletePolicy', 'spec.deletion.order'),
  moved('spec.strategy.remediation', 'spec.remediation'),
  moved('spec.strategy', 'spec.rollout.strategy', strategy),
  // Cluster API 1.10 fills in 1 and 600 by itself, so every MachineDeployment exported from it has them.
  dropped(
    'spec.revisionHistoryLimit',
    { type: 'integer' },
    'self in [0, 1]',
    'an old MachineSet is deleted once it is empty',
  ),
  dropped(
    'spec.progressDeadlineSeconds',
    { type: 'integer' },
    'self == 600',
    'a rollout has no deadline; watch the condition RollingOut',
  ),
  ...NEW_COUNTERS,
  counter('readyReplicas'),
  counter('availableReplicas'),
  counter('updatedReplicas', 'upToDateReplicas'),
  unavailable('availableReplicas'),
  ...conditions({ Ready: ['Available'], Available: ['Available'] }),
];

const machinePool: Table = [
  ...MACHINE_TEMPLATE,
  ...MACHINE_FLAGS,
  ...NEW_COUNTERS,
  counter('readyReplicas'),
  counter('availableReplicas'),
  unavailable('availableReplicas'),
  ...FAILURE,
  ...conditions({
    Ready: ['Available'],
    BootstrapReady: ['BootstrapConfigReady'],
    InfrastructureReady: ['InfrastructureReady'],
  }),
];

const timeouts = each([moved('timeout', 'timeoutSeconds', duration)]);
const machineHealthCheck: Table = [
  moved('spec.nodeStartupTimeout', 'spec.checks.nodeStartupTimeoutSeconds', duration),
  moved('spec.unhealthyConditions', 'spec.checks.unhealthyNodeConditions', timeouts),
  moved('spec.unhealthyMachineConditions', 'spec.checks.unhealthyMachineConditions', timeouts),
  moved('spec.maxUnhealthy', 'spec.remediation.triggerIf.unhealthyLessThanOrEqualTo'),
  moved('spec.unhealthyRange', 'spec.remediation.triggerIf.unhealthyInRange'),
  moved('spec.remediationTemplate', 'spec.remediation.templateRef', versionedReference),
  ...conditions({ RemediationAllowed: ['RemediationAllowed'] }),
];

export const CORE_TABLES: [CustomKind<KubeObject>, Table][] = [
  [Cluster, cluster],
  [Machine, machine],
  [MachineSet, machineSet],
  [MachineDeployment, machineDeployment],
  [MachinePool, machinePool],
  [MachineHealthCheck, machineHealthCheck],
  [ClusterResourceSet, conditions({ ResourcesApplied: ['ResourcesApplied'] })],
  [ClusterResourceSetBinding, []],
];
