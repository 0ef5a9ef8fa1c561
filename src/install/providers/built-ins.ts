import { identify, type ProviderId } from './identity.ts';

/** A provider that is part of Fleetkeel. It honours every contract. */
export interface BuiltIn extends ProviderId {
  /** The CRDs of its kinds. A provider that brings any of them takes its place. */
  definitions: string[];
}

function inGroup(group: string, ...plurals: string[]): string[] {
  return plurals.map((plural) => `${plural}.${group}`);
}

export const BUILT_INS: readonly BuiltIn[] = [
  {
    ...identify('CoreProvider', 'cluster-api'),
    definitions: [
      ...inGroup('cluster.x-k8s.io', 'clusters', 'machines', 'machinesets', 'machinedeployments'),
      ...inGroup('cluster.x-k8s.io', 'machinepools', 'machinehealthchecks'),
      ...inGroup('addons.cluster.x-k8s.io', 'clusterresourcesets', 'clusterresourcesetbindings'),
    ],
  },
  {
    ...identify('BootstrapProvider', 'kubeadm'),
    definitions: inGroup('bootstrap.cluster.x-k8s.io', 'kubeadmconfigs', 'kubeadmconfigtemplates'),
  },
  {
    ...identify('ControlPlaneProvider', 'kubeadm'),
    definitions: inGroup('controlplane.cluster.x-k8s.io', 'kubeadmcontrolplanes'),
  },
  {
    ...identify('InfrastructureProvider', 'local'),
    definitions: [
      ...inGroup('infrastructure.fleetkeel.io', 'localclusters', 'localmachines', 'localmachinetemplates'),
      ...inGroup('controlplane.fleetkeel.io', 'localcontrolplanes'),
    ],
  },
  {
    ...identify('InfrastructureProvider', 'azure-aso'),
    definitions: inGroup(
      'infrastructure.cluster.x-k8s.io',
      'azureasomanagedclusters',
      'azureasomanagedcontrolplanes',
      'azureasomanagedmachinepools',
    ),
  },
];

/** A provider from a repository, with the names of its CRDs. */
export interface Rival {
  label: string;
  definitions: string[];
}

/** For each built-in that is switched off, by its label, the label of the provider that takes its place. */
export function displacedBuiltIns(rivals: Rival[]): Map<string, string> {
  return new Map(
    BUILT_INS.flatMap(({ label, definitions }) => {
      const rival = rivals.find(
        (other) => other.label === label || other.definitions.some((name) => definitions.includes(name)),
      );
      return rival ? [[label, rival.label] as const] : [];
    }),
  );
}
