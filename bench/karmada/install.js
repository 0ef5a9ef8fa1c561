// The objects that make an API server Karmada's, and a cluster one of its members.
import { Cluster, PropagationPolicy } from 'fleetkeel/api';
import { ConfigMap, Namespace, Secret, ServiceAccount, typeMeta } from 'fleetkeel/kube';
import { untilServed } from '../../dist/runtime/crd.js';

const SERVICE = { namespace: 'karmada-system', name: 'karmada-aggregated-apiserver' };
const CREDENTIALS = 'karmada-cluster';

/** The name that the API server expects in the aggregated server's certificate. It is never looked up. */
export const CLUSTER_API_HOST = `${SERVICE.name}.${SERVICE.namespace}.svc`;

const base64 = (text) => Buffer.from(text).toString('base64');

/** Installs the CRDs, the webhooks and the aggregated Cluster API, with every address turned to loopback. */
export async function install(api, { crds, webhooks }, ports, authority) {
  const caBundle = base64(authority);
  const webhookAt = (path) => ({ url: `https://127.0.0.1:${ports.webhook}${path}`, caBundle });
  for (const name of [SERVICE.namespace, CREDENTIALS]) {
    await api.create({ ...typeMeta(Namespace), metadata: { name } });
  }
  for (const crd of crds) {
    const webhook = { clientConfig: webhookAt('/convert'), conversionReviewVersions: ['v1'] };
    const conversion = crd.spec.versions.length > 1 ? { strategy: 'Webhook', webhook } : undefined;
    await untilServed(api, await api.create({ ...crd, spec: { ...crd.spec, conversion } }));
  }
  for (const configuration of webhooks) {
    const local = configuration.webhooks.map((webhook) => ({
      ...webhook,
      clientConfig: webhookAt(new URL(webhook.clientConfig.url).pathname),
      // With the cores saturated, the usual three seconds would fail writes that a roomier machine lets through.
      timeoutSeconds: 30,
    }));
    await api.create({ ...configuration, webhooks: local });
  }
  await api.create({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: SERVICE,
    spec: { type: 'ExternalName', externalName: '127.0.0.1' },
  });
  const [group, version] = Cluster.apiVersion.split('/');
  const service = { ...SERVICE, port: ports.clusters };
  await api.create({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: `${version}.${group}` },
    spec: { group, version, service, caBundle, groupPriorityMinimum: 2000, versionPriority: 10 },
  });
}

export async function servesClusters(api) {
  return Boolean(await api.list(Cluster));
}

/** A policy is refused until the webhook answers. */
export async function admitsPolicies(api) {
  const policy = {
    ...typeMeta(PropagationPolicy),
    metadata: { namespace: 'default', name: 'probe' },
    spec: { resourceSelectors: [typeMeta(ConfigMap)], placement: {} },
  };
  return Boolean(await api.create(policy, { dryRun: true }));
}

/** Joins in push mode. Karmada reaches the member as a ServiceAccount, as Fleetkeel does. */
export async function joinMember(api, member, { server, ca }) {
  const account = { namespace: 'kube-system', name: 'karmada' };
  await member.create({ ...typeMeta(ServiceAccount), metadata: account });
  await member.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: account.name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: ServiceAccount.kind, ...account }],
  });
  const { status } = await member.post(ServiceAccount, account, 'token', {
    spec: { expirationSeconds: 86_400 },
  });
  const secretRef = { namespace: CREDENTIALS, name: member.name };
  const data = { token: base64(status.token), caBundle: base64(ca) };
  await api.create({ ...typeMeta(Secret), metadata: secretRef, data });
  await api.create({
    ...typeMeta(Cluster),
    metadata: { name: member.name },
    spec: { syncMode: 'Push', apiEndpoint: server, secretRef },
  });
}

/** Its scheduler passes over a member until it knows the member's APIs and has lifted any taint. */
export async function isReady(api, name) {
  const { spec, status } = await api.get(Cluster, { name });
  const ready = status?.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds === 'True');
  return Boolean(ready && status.apiEnablements?.length && !spec.taints?.length);
}
