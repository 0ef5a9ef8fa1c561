import type { ClusterConfig } from './config.ts';
import { stringifyYaml } from './yaml.ts';

const encode = (text: string | undefined): string | undefined => text && Buffer.from(text).toString('base64');

/** A kubeconfig with one context per entry, the first being current. It carries inline certificates and tokens. */
export function formatKubeconfig(contexts: Record<string, ClusterConfig>): string {
  const entries = Object.entries(contexts);
  return stringifyYaml({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': entries[0]?.[0],
    contexts: entries.map(([name, { namespace }]) => ({
      name,
      context: { cluster: name, user: name, namespace },
    })),
    clusters: entries.map(([name, { server, ca, tlsServerName, insecureSkipTlsVerify, proxyUrl }]) => ({
      name,
      cluster: {
        server,
        'certificate-authority-data': encode(ca),
        'tls-server-name': tlsServerName,
        'insecure-skip-tls-verify': insecureSkipTlsVerify || undefined,
        'proxy-url': proxyUrl,
      },
    })),
    users: entries.map(([name, { user }]) => ({
      name,
      user: {
        'client-certificate-data': encode(user?.certificate),
        'client-key-data': encode(user?.key),
        token: user?.token,
      },
    })),
  });
}
