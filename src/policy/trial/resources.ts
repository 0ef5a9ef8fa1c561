import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { groupKind, groupOf, type KubeObject } from '../../kube/object.ts';
import type { ResourceKind } from '../guest.ts';
import type { Resource } from '../reach.ts';

// Kubernetes' own kinds that are in no namespace, beside those that start with Cluster.
const CLUSTER_SCOPED = new Set([
  'APIService',
  'CertificateSigningRequest',
  'CSIDriver',
  'CSINode',
  'CustomResourceDefinition',
  'DeviceClass',
  'FlowSchema',
  'IngressClass',
  'IPAddress',
  'MutatingAdmissionPolicy',
  'MutatingAdmissionPolicyBinding',
  'MutatingWebhookConfiguration',
  'Namespace',
  'Node',
  'PersistentVolume',
  'PolicyServer',
  'PriorityClass',
  'PriorityLevelConfiguration',
  'ResourceSlice',
  'RuntimeClass',
  'ServiceCIDR',
  'StorageClass',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
  'ValidatingWebhookConfiguration',
  'VolumeAttachment',
  'VolumeAttributesClass',
]);

/** What discovery would say of a kind: from its CRD if that is among the objects, or else by Kubernetes' conventions. */
export function guessResource({ apiVersion, kind }: ResourceKind, known: KubeObject[]): Resource {
  const definitions = known.filter(
    (object) => groupKind(object) === 'CustomResourceDefinition.apiextensions.k8s.io',
  );
  const { spec } =
    (definitions as Partial<CustomResourceDefinition>[]).find(
      (crd) => crd.spec?.group === groupOf(apiVersion) && crd.spec.names?.kind === kind,
    ) ?? {};
  if (spec) return { apiVersion, kind, plural: spec.names.plural, namespaced: spec.scope === 'Namespaced' };
  return {
    apiVersion,
    kind,
    plural: pluralOf(kind.toLowerCase()),
    namespaced: !CLUSTER_SCOPED.has(kind) && !/^Cluster[A-Z]/.test(kind),
  };
}

function pluralOf(name: string): string {
  if (name === 'endpoints') return name;
  if (/(s|x|ch|sh)$/.test(name)) return `${name}es`;
  return `${name.replace(/(?<![aeiou])y$/, 'ie')}s`;
}
