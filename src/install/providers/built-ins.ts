import { AZURE_KINDS } from '../../api/azure/kinds.ts';
import { BOOTSTRAP_KINDS, CONTROL_PLANE_KINDS } from '../../api/kubeadm/kinds.ts';
import { CORE_KINDS } from '../../api/lifecycle/kinds.ts';
import { definitionName } from '../../api/lifecycle/contract.ts';
import { LOCAL_KINDS } from '../../api/local/kinds.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { identify, type ProviderId } from './identity.ts';

/** A provider that is part of Fleetkeel. It honours every contract. */
export interface BuiltIn extends ProviderId {
  /** A provider that brings the CRD of any of them takes its place. */
  kinds: CustomKind<KubeObject>[];
}

export const BUILT_INS: readonly BuiltIn[] = [
  { ...identify('CoreProvider', 'cluster-api'), kinds: CORE_KINDS },
  { ...identify('BootstrapProvider', 'kubeadm'), kinds: BOOTSTRAP_KINDS },
  { ...identify('ControlPlaneProvider', 'kubeadm'), kinds: CONTROL_PLANE_KINDS },
  { ...identify('InfrastructureProvider', 'local'), kinds: LOCAL_KINDS },
  { ...identify('InfrastructureProvider', 'azure-aso'), kinds: AZURE_KINDS },
];

/** A provider from a repository, with the names of its CRDs. */
export interface Rival {
  label: string;
  definitions: string[];
}

/** For each built-in that is switched off, by its label, the label of the provider that takes its place. */
export function displacedBuiltIns(rivals: Rival[]): Map<string, string> {
  return new Map(
    BUILT_INS.flatMap(({ label, kinds }) => {
      const definitions = kinds.map(({ apiVersion, kind }) =>
        definitionName({ apiGroup: groupOf(apiVersion), kind }),
      );
      const rival = rivals.find(
        (other) => other.label === label || other.definitions.some((name) => definitions.includes(name)),
      );
      return rival ? [[label, rival.label] as const] : [];
    }),
  );
}
