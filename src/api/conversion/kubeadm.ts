import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { KubeadmConfig, KubeadmConfigTemplate } from '../kubeadm/config.ts';
import { KubeadmControlPlane } from '../kubeadm/control-plane.ts';
import { numberAt } from '../lifecycle/contract.ts';
import { byName, each, reference, strategy, TEXT } from './codecs.ts';
import { DELETION_TIMEOUTS, MACHINE_NAMING } from './core.ts';
import { duration } from './duration.ts';
import { conditions, counter, FAILURE, flag, NEW_COUNTERS, unavailable } from './old-status.ts';
import { changed, dropped, moved, onlyNew, onlyOld, under, type Row, type Table } from './table.ts';

const ARGUMENTS = [
  'clusterConfiguration.apiServer.extraArgs',
  'clusterConfiguration.controllerManager.extraArgs',
  'clusterConfiguration.scheduler.extraArgs',
  'clusterConfiguration.etcd.local.extraArgs',
  'initConfiguration.nodeRegistration.kubeletExtraArgs',
  'joinConfiguration.nodeRegistration.kubeletExtraArgs',
];

const HEALTH_CHECK = 'timeouts.controlPlaneComponentHealthCheckSeconds';

function setElsewhere(path: string, where: string): Row {
  return dropped(`clusterConfiguration.${path}`, TEXT, "self == ''", `it is taken from ${where}`);
}

const CONFIG_SPEC: Table = [
  ...ARGUMENTS.map((path) => changed(path, byName('value'))),
  changed('initConfiguration.bootstrapTokens', each([moved('ttl', 'ttlSeconds', duration)])),
  {
    ...moved(
      'clusterConfiguration.apiServer.timeoutForControlPlane',
      `initConfiguration.${HEALTH_CHECK}`,
      duration,
    ),
    alsoSets: `joinConfiguration.${HEALTH_CHECK}`.split('.'),
  },
  moved('joinConfiguration.discovery.timeout', 'joinConfiguration.timeouts.tlsBootstrapSeconds', duration),
  onlyNew('initConfiguration.timeouts'),
  onlyNew('joinConfiguration.timeouts'),
  // They label kubeadm's documents, whose version follows from that of Kubernetes.
  ...['cluster', 'init', 'join'].flatMap((name) =>
    ['apiVersion', 'kind'].map((field) => onlyOld(`${name}Configuration.${field}`, TEXT)),
  ),
  setElsewhere('clusterName', "the Cluster's name"),
  setElsewhere('kubernetesVersion', 'the version of the control plane or the Machine'),
  setElsewhere('networking.dnsDomain', "the Cluster's spec.clusterNetwork.serviceDomain"),
  setElsewhere('networking.podSubnet', "the Cluster's spec.clusterNetwork.pods"),
  setElsewhere('networking.serviceSubnet', "the Cluster's spec.clusterNetwork.services"),
  dropped('useExperimentalRetryJoin', { type: 'boolean' }, '!self', 'kubeadm retries by itself'),
];

const config: Table = [
  ...under('spec', CONFIG_SPEC),
  flag('ready', 'dataSecretCreated'),
  ...FAILURE,
  ...conditions({
    Ready: ['Ready'],
    CertificatesAvailable: ['CertificatesAvailable'],
    DataSecretAvailable: ['DataSecretAvailable'],
  }),
];

const controlPlane: Table = [
  ...under('spec.kubeadmConfigSpec', CONFIG_SPEC),
  ...under('spec.machineTemplate', [
    moved('infrastructureRef', 'spec.infrastructureRef', reference),
    moved('readinessGates', 'spec.readinessGates'),
    moved('taints', 'spec.taints'),
    ...DELETION_TIMEOUTS.map((name) => moved(name, `spec.deletion.${name}Seconds`, duration)),
  ]),
  MACHINE_NAMING,
  moved('spec.rolloutAfter', 'spec.rollout.after'),
  moved('spec.rolloutBefore', 'spec.rollout.before'),
  moved('spec.rolloutStrategy', 'spec.rollout.strategy', strategy),
  moved('spec.remediationStrategy.retryPeriod', 'spec.remediation.retryPeriodSeconds', duration),
  moved('spec.remediationStrategy.minHealthyPeriod', 'spec.remediation.minHealthyPeriodSeconds', duration),
  moved('spec.remediationStrategy', 'spec.remediation'),
  moved('status.lastRemediation.timestamp', 'status.lastRemediation.time'),
  flag('initialized', 'controlPlaneInitialized'),
  onlyOld(
    'status.ready',
    { type: 'boolean' },
    {
      v1beta1(_absent, _context, source) {
        const ready = numberAt(source, 'status', 'readyReplicas');
        return ready === undefined ? undefined : ready > 0;
      },
    },
  ),
  ...NEW_COUNTERS,
  counter('readyReplicas'),
  counter('updatedReplicas', 'upToDateReplicas'),
  unavailable('readyReplicas'),
  ...FAILURE,
  ...conditions({
    Ready: ['Available'],
    Available: ['Available'],
    CertificatesAvailable: ['CertificatesAvailable'],
    ControlPlaneComponentsHealthy: ['ControlPlaneComponentsHealthy'],
    EtcdClusterHealthy: ['EtcdClusterHealthy'],
    MachinesReady: ['MachinesReady'],
  }),
];

export const KUBEADM_TABLES: [CustomKind<KubeObject>, Table][] = [
  [KubeadmConfig, config],
  [KubeadmConfigTemplate, under('spec.template.spec', CONFIG_SPEC)],
  [KubeadmControlPlane, controlPlane],
];
