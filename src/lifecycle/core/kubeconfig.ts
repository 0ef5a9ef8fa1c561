import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { endpointOf } from '../../api/lifecycle/contract.ts';
import { CLUSTER_SECRET_TYPE, kubeconfigSecretName, LABELS } from '../../api/lifecycle/keys.ts';
import { Secret } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { configInSecret, secretText, toSecretData } from '../../kube/secrets.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';
import { issueCertificate, renewalTime } from '../../pki/certificates.ts';
import type { LoopContext } from '../../runtime/loop.ts';
import type { Lifecycle } from '../context.ts';
import { ownerName, ownerReference } from '../ownership.ts';

const ADMINISTRATOR = { commonName: 'kubernetes-admin', organizations: ['system:masters'], days: 365 };
const RECHECK_MS = 86_400_000;

/** With no control plane object to do it, the core makes the kubeconfig from the cluster's CA, and renews it. */
export async function ensureKubeconfig(
  { client, clock, workloads }: Lifecycle,
  cluster: Cluster,
  { requeueAfter }: LoopContext,
): Promise<void> {
  const { name, namespace } = cluster.metadata;
  const at = { namespace, name: kubeconfigSecretName(name) };
  const [endpoint, stored] = [endpointOf(cluster), workloads.secrets.get(at)];
  if (!endpoint || (stored && ownerName(stored, cluster) !== name)) return;
  requeueAfter(RECHECK_MS);
  if (stored && renewalTime(configInSecret(stored).user?.certificate ?? '') > clock.now()) return;

  const authority = await client.find(Secret, { namespace, name: `${name}-ca` });
  const [certificate, key] = [secretText(authority, 'tls.crt'), secretText(authority, 'tls.key')];
  if (!certificate || !key) return;
  const user = await issueCertificate(
    { certificate, key },
    { ...ADMINISTRATOR, usages: ['client'] },
    clock.now(),
  );
  const server = `https://${endpoint.host.includes(':') ? `[${endpoint.host}]` : endpoint.host}:${endpoint.port}`;
  const data = toSecretData({ value: formatKubeconfig({ [name]: { server, ca: certificate, user } }) });
  const metadata = { ...at, labels: { [LABELS.cluster]: name }, ownerReferences: [ownerReference(cluster)] };
  await (stored
    ? client.patch(Secret, at, { data })
    : client.create({ ...typeMeta(Secret), metadata, type: CLUSTER_SECRET_TYPE, data }));
}
