import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { ANNOTATIONS, kubeconfigSecretName } from '../../api/lifecycle/keys.ts';
import type { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { Secret } from '../../kube/kinds.ts';
import { keyOf } from '../../kube/object.ts';
import { configInSecret, secretText } from '../../kube/secrets.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';

/** A cluster's administrator, at the address that works from outside its hub. */
export async function administratorOf(management: Client, cluster: Cluster): Promise<ClusterConfig> {
  return fromOutside(configInSecret(await kubeconfigSecret(management, cluster)), cluster);
}

/** As its provider wrote it, unless the address must change. */
export async function kubeconfigOf(management: Client, cluster: Cluster): Promise<string> {
  const secret = await kubeconfigSecret(management, cluster);
  if (!cluster.metadata.annotations?.[ANNOTATIONS.clientEndpoint]) return secretText(secret, 'value') ?? '';
  return formatKubeconfig({ [cluster.metadata.name]: fromOutside(configInSecret(secret), cluster) });
}

async function kubeconfigSecret(management: Client, { metadata }: Cluster): Promise<Secret> {
  const secret = await management.find(Secret, {
    namespace: metadata.namespace,
    name: kubeconfigSecretName(metadata.name),
  });
  if (secret) return secret;
  throw new Error(
    `Cluster ${keyOf(metadata)} has no kubeconfig yet; "fleetkeel cluster describe ${metadata.name}" says why`,
  );
}

/** The server must still prove that it is the same one, so the annotation cannot lead credentials astray. */
function fromOutside(config: ClusterConfig, { metadata }: Cluster): ClusterConfig {
  const server = metadata.annotations?.[ANNOTATIONS.clientEndpoint];
  if (!server) return config;
  if (!server.startsWith('https://') || config.insecureSkipTlsVerify) {
    throw new Error(
      `${ANNOTATIONS.clientEndpoint} on Cluster ${keyOf(metadata)} needs an https URL, and a kubeconfig that checks certificates`,
    );
  }
  return { ...config, server, tlsServerName: config.tlsServerName ?? new URL(config.server).hostname };
}
