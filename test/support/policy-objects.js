import { DEFAULT_IMAGE } from '../../src/api/package.ts';

const apiVersion = 'policies.kubewarden.io/v1';

export const onCreating = (...resources) => [
  { apiGroups: [''], apiVersions: ['v1'], resources, operations: ['CREATE'] },
];
export const inNamespace = (name) => ({
  namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
});

/** Of the kind that its fields and its namespace call for. By default it sees new pods. */
export function admissionPolicy(name, spec, metadata = {}) {
  const kind = `${metadata.namespace ? '' : 'Cluster'}AdmissionPolicy${spec.policies ? 'Group' : ''}`;
  return {
    apiVersion,
    kind,
    metadata: { name, ...metadata },
    spec: { rules: onCreating('pods'), ...(!spec.policies && { mutating: false }), ...spec },
  };
}

export function policyServer(name, spec = {}, metadata = {}) {
  return {
    apiVersion,
    kind: 'PolicyServer',
    metadata: { name, ...metadata },
    spec: { image: DEFAULT_IMAGE, replicas: 1, ...spec },
  };
}

/** Sends these cluster-scoped templates to members. */
export function propagation(name, templates, placement = {}) {
  const resourceSelectors = templates.map((one) => ({
    apiVersion: one.apiVersion,
    kind: one.kind,
    name: one.metadata.name,
  }));
  return {
    apiVersion: 'policy.karmada.io/v1alpha1',
    kind: 'ClusterPropagationPolicy',
    metadata: { name },
    spec: { resourceSelectors, placement },
  };
}

/** `Ready`'s reason and message, unless that is about an earlier spec. */
export async function readinessOn(client, object) {
  const { metadata, status } = (await client.find(object, object.metadata)) ?? {};
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return ready && ready.observedGeneration === metadata.generation ? `${ready.reason}: ${ready.message}` : '';
}

/** `admitted`, or why not. */
export function admission(client, object) {
  return client.create(object, { dryRun: true }).then(
    () => 'admitted',
    ({ message }) => message,
  );
}
