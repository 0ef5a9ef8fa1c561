import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { LABELS } from '../../api/keys.ts';
import { HUB_PROVIDER, PROVIDER_LABELS } from '../../api/provider/provider.ts';
import { Deployment, Namespace, ServiceAccount } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import { grant } from '../../kube/rbac.ts';
import { hubSubject } from '../providers/built-in-objects.ts';
import type { Host } from '../providers/request.ts';
import { clusterGuard } from './cluster-guard.ts';
import { HUB, kept, metadataFor, PORTS } from './names.ts';
import { deployment, disruptionBudget, httpProbe, service } from './pods.ts';
import { revisionOf, settingsObject, type Settings } from './settings.ts';
import { webhookConfiguration } from './webhooks.ts';

const NAMESPACE_RULES: PolicyRule[] = [
  {
    apiGroups: [''],
    resources: ['secrets', 'configmaps'],
    verbs: ['get', 'list', 'watch', 'create', 'patch'],
  },
  // Their addresses go into certificates.
  { apiGroups: [''], resources: ['services'], verbs: ['list', 'watch'] },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
];

const CLUSTER_RULES: PolicyRule[] = [
  {
    apiGroups: ['admissionregistration.k8s.io'],
    resources: ['validatingwebhookconfigurations'],
    resourceNames: [HUB],
    verbs: ['list', 'watch', 'patch'],
  },
  { apiGroups: ['clusterctl.cluster.x-k8s.io'], resources: ['providers'], verbs: ['list', 'watch'] },
  // Their labels say at which version to read a provider's kinds.
  {
    apiGroups: ['apiextensions.k8s.io'],
    resources: ['customresourcedefinitions'],
    verbs: ['get', 'list', 'watch'],
  },
];

/** What the hub's pods need to exist before they start. */
export function hubSurroundings(settings: Settings): KubeObject[] {
  const { namespace } = settings;
  return [
    kept({
      ...typeMeta(Namespace),
      metadata: { name: namespace, labels: { [LABELS.installation]: 'true' } },
    }),
    kept(settingsObject(settings)),
    { ...typeMeta(ServiceAccount), metadata: metadataFor(HUB, namespace) },
    ...hubGrants(settings),
    service(HUB, settings, { ports: [{ name: 'webhooks', port: 443, targetPort: 'webhooks' }] }),
    disruptionBudget(HUB, settings),
    webhookConfiguration(namespace),
    ...clusterGuard(),
  ];
}

/** What the hub may do whichever providers there are. */
export function hubGrants(host: Pick<Host, 'namespace' | 'local'>): KubeObject[] {
  const hub = hubSubject(host);
  return [
    ...grant(metadataFor(HUB, host.namespace), NAMESPACE_RULES, hub),
    ...grant(metadataFor(HUB), CLUSTER_RULES, hub),
  ];
}

export function hubDeployment(settings: Settings): Deployment {
  const hub = deployment(HUB, settings, 2, {
    serviceAccountName: HUB,
    container: {
      image: settings.image,
      args: ['run', 'hub', `--installation=${revisionOf(settings)}`, `--listen=:${PORTS.health}`],
      ports: [
        { name: 'metrics', containerPort: PORTS.health },
        { name: 'webhooks', containerPort: PORTS.webhooks },
      ],
      startupProbe: { ...httpProbe('HTTP', 'metrics', '/healthz'), periodSeconds: 2, failureThreshold: 60 },
      livenessProbe: { ...httpProbe('HTTP', 'metrics', '/healthz'), failureThreshold: 6 },
      readinessProbe: { ...httpProbe('HTTP', 'metrics', '/readyz'), periodSeconds: 2, failureThreshold: 5 },
      resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { cpu: '2', memory: '2Gi' } },
    },
  });
  const labels = {
    ...hub.metadata.labels,
    // Not the label of a built-in provider: clusterctl deletes by this label, and upstream's has the same name.
    [PROVIDER_LABELS.provider]: HUB_PROVIDER,
    [LABELS.version]: settings.version.replace('+', '_'),
  };
  return { ...hub, metadata: { ...hub.metadata, labels } };
}
