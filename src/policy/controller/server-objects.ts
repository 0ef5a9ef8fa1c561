import type { PodDisruptionBudget as Budget } from 'kubernetes-types/policy/v1.js';
import { ANNOTATIONS, LABELS, PART_OF } from '../../api/admission/keys.ts';
import { READINESS_PORT, WEBHOOK_PORT, type PolicyServer } from '../../api/admission/policy-server.ts';
import { hashJson, stringifyJson } from '../../kube/json.ts';
import { ConfigMap, Deployment, Service } from '../../kube/kinds.ts';
import { kindOf, typeMeta, type KubeObject, type Typed } from '../../kube/object.ts';
import { ownedBy } from '../../runtime/owners.ts';
import { nameFor, POLICIES_KEY, SERVICE_PORT, SOURCES_KEY } from './names.ts';
import { podFor } from './server-pod.ts';

// What is made for a PolicyServer. Names, paths and variables are Kubewarden's, so that its image runs in it too.

export type PodDisruptionBudget = Typed<Budget>;
export const PodDisruptionBudget = kindOf<PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget');

export function metadataFor(server: PolicyServer, namespace: string): KubeObject['metadata'] {
  const { name } = server.metadata;
  const labels = {
    ...selectorOf(server),
    [LABELS.server]: name,
    [LABELS.component]: 'policy-server',
    [LABELS.managedBy]: 'kubewarden-controller',
  };
  return { namespace, name: nameFor(name), labels, ownerReferences: ownedBy(server) };
}

function selectorOf({ metadata }: PolicyServer): Record<string, string> {
  return { [LABELS.instance]: nameFor(metadata.name), [LABELS.partOf]: PART_OF };
}

export function configMapFor(
  server: PolicyServer,
  namespace: string,
  entries: Record<string, object>,
): ConfigMap {
  const { insecureSources = [], sourceAuthorities = {} } = server.spec;
  const authorities = Object.entries(sourceAuthorities).map(([host, all]) => [
    host,
    all.map((data) => ({ type: 'Data', data })),
  ]);
  const sources = {
    insecure_sources: insecureSources,
    source_authorities: Object.fromEntries(authorities) as object,
  };
  const data = { [POLICIES_KEY]: stringifyJson(entries), [SOURCES_KEY]: stringifyJson(sources) };
  return { ...typeMeta(ConfigMap), metadata: metadataFor(server, namespace), data };
}

/** Undefined unless one is asked for. */
export function budgetFor(server: PolicyServer, namespace: string): PodDisruptionBudget | undefined {
  const { minAvailable, maxUnavailable } = server.spec;
  if (minAvailable === undefined && maxUnavailable === undefined) return undefined;
  const selector = { matchLabels: { ...selectorOf(server), [LABELS.server]: server.metadata.name } };
  return {
    ...typeMeta(PodDisruptionBudget),
    metadata: metadataFor(server, namespace),
    spec: { selector, minAvailable, maxUnavailable },
  };
}

export function serviceFor(server: PolicyServer, namespace: string): Service {
  const { webhookPort = WEBHOOK_PORT, readinessProbePort = READINESS_PORT, metricsPort } = server.spec;
  const ports = [
    { name: 'policy-server', protocol: 'TCP', port: SERVICE_PORT, targetPort: webhookPort },
    ...(metricsPort
      ? [{ name: 'metrics', protocol: 'TCP', port: metricsPort, targetPort: readinessProbePort }]
      : []),
  ];
  return {
    ...typeMeta(Service),
    metadata: metadataFor(server, namespace),
    spec: { selector: selectorOf(server), ports },
  };
}

export interface Rollout {
  namespace: string;
  /** For a server that names none. */
  account: string | undefined;
  /** The ConfigMap's resourceVersion. */
  configVersion: string;
  /** What its pods are labelled with. Changing that replaces them. */
  podVersion: string;
  isReloading: boolean;
}

export function deploymentFor(server: PolicyServer, rollout: Rollout): Deployment {
  const { spec } = server;
  const own = metadataFor(server, rollout.namespace);
  const app = `kubewarden-${own.name}`;
  const selector = { app: app.length > 63 ? `${app.slice(0, 52)}-${hashJson(app).slice(0, 10)}` : app };
  const annotations = {
    ...spec.annotations,
    [ANNOTATIONS.configVersion]: rollout.configVersion,
    ...(rollout.isReloading && { [ANNOTATIONS.reloadingImage]: spec.image }),
  };
  const labels = { ...spec.labels, ...own.labels };
  return {
    ...typeMeta(Deployment),
    metadata: { ...own, labels, annotations },
    spec: {
      replicas: spec.replicas,
      selector: { matchLabels: selector },
      strategy: { type: 'RollingUpdate' },
      template: {
        metadata: {
          labels: { ...labels, ...selector, [ANNOTATIONS.configVersion]: rollout.podVersion },
          annotations: spec.annotations,
        },
        spec: podFor(server, rollout.account),
      },
    },
  };
}
