import { isRecord, valueAt } from '../../kube/json.ts';
import { groupKind, type KubeObject } from '../../kube/object.ts';

// Files are rendered with no cluster to ask.
const CLUSTER_SCOPED = new Set([
  'APIService',
  'CertificateSigningRequest',
  'ClusterIssuer',
  'ClusterRole',
  'ClusterRoleBinding',
  'CSIDriver',
  'CSINode',
  'CustomResourceDefinition',
  'ExtensionConfig',
  'FlowSchema',
  'IngressClass',
  'MutatingAdmissionPolicy',
  'MutatingAdmissionPolicyBinding',
  'MutatingWebhookConfiguration',
  'Namespace',
  'Node',
  'PersistentVolume',
  'PriorityClass',
  'PriorityLevelConfiguration',
  'RuntimeClass',
  'StorageClass',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
  'ValidatingWebhookConfiguration',
  'VolumeAttachment',
]);
const INJECT_FROM = ['cert-manager.io/inject-ca-from', 'cert-manager.io/inject-ca-from-secret'];

export function checkNamespace(name: string): void {
  if (/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(name)) return;
  throw new Error(
    `The target namespace ${JSON.stringify(name)} must be at most 63 lower-case letters, digits and dashes`,
  );
}

export function isNamespace(object: KubeObject): boolean {
  return groupKind(object) === 'Namespace';
}

/** Moves objects to a namespace, and with them what they say of each other's namespace. */
export function inNamespace(objects: KubeObject[], namespace: string): KubeObject[] {
  const ownClusterScoped = objects
    .filter((object) => valueAt(object, 'spec', 'scope') === 'Cluster')
    .map((definition) => valueAt(definition, 'spec', 'names', 'kind'));
  return objects.map((original) => {
    const object = structuredClone(original);
    const { kind, metadata } = object;
    if (isNamespace(object)) metadata.name = namespace;
    if (!CLUSTER_SCOPED.has(kind) && !ownClusterScoped.includes(kind)) metadata.namespace = namespace;
    for (const reference of referencesOf(object)) {
      if (isRecord(reference) && reference.namespace) reference.namespace = namespace;
    }
    for (const key of INJECT_FROM) {
      const { annotations } = metadata;
      if (typeof annotations?.[key] !== 'string') continue;
      annotations[key] = annotations[key].replace(/^[^/]*\//, `${namespace}/`);
    }
    const spec = valueAt(object, 'spec');
    if (kind === 'Certificate' && isRecord(spec) && Array.isArray(spec.dnsNames)) {
      const from = `.${original.metadata.namespace}.`;
      spec.dnsNames = spec.dnsNames.map((name) => `${name}.`.replace(from, `.${namespace}.`).slice(0, -1));
    }
    return object;
  });
}

function referencesOf(object: KubeObject): unknown[] {
  switch (object.kind) {
    case 'RoleBinding':
    case 'ClusterRoleBinding':
      return [valueAt(object, 'subjects')].flat();
    case 'MutatingWebhookConfiguration':
    case 'ValidatingWebhookConfiguration':
      return [valueAt(object, 'webhooks')].flat().map(serviceOf);
    case 'CustomResourceDefinition':
      return [serviceOf(valueAt(object, 'spec', 'conversion', 'webhook'))];
    case 'APIService':
      return [valueAt(object, 'spec', 'service')];
    default:
      return [];
  }
}

function serviceOf(webhook: unknown): unknown {
  return valueAt(webhook, 'clientConfig', 'service');
}
