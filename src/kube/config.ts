import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { ConfigError, messageOf } from './errors.ts';

/** How to reach one cluster, and as whom. Certificates and keys are PEM text. */
export interface ClusterConfig {
  server: string;
  /** What messages and metrics call the cluster. */
  name?: string;
  /** Where an object without a namespace goes. */
  namespace?: string;
  ca?: string;
  insecureSkipTlsVerify?: boolean;
  tlsServerName?: string;
  /** An `http`, `https` or `socks5` URL. Without one, `HTTPS_PROXY` and `NO_PROXY` decide. */
  proxyUrl?: string;
  /** Sent to an HTTP proxy with its CONNECT request. */
  proxyHeaders?: Record<string, string>;
  user?: UserConfig;
}

/** Credentials. Files are read again every minute and after a 401, so they may rotate. */
export interface UserConfig {
  certificate?: string;
  certificateFile?: string;
  key?: string;
  keyFile?: string;
  token?: string;
  tokenFile?: string;
  /** For credentials that rotate in memory. It is asked as often as files are read, and wins over them. */
  source?: () => Pick<UserConfig, 'token' | 'certificate' | 'key'>;
  username?: string;
  password?: string;
  exec?: ExecConfig;
  /** Where the settings of kubeconfig's `oidc` auth provider are. Refreshed tokens are written back there. */
  oidc?: { kubeconfigFile: string; userName: string };
  impersonate?: { user: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
}

/** A program that prints an ExecCredential. */
export interface ExecConfig {
  apiVersion: string;
  command: string;
  args?: string[];
  env?: { name: string; value: string }[];
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  /** The cluster's `client.authentication.k8s.io/exec` extension. */
  clusterExtension?: unknown;
}

/** The configuration of a process in a pod, or undefined outside one. */
export function inClusterConfig(
  env: NodeJS.ProcessEnv = process.env,
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): ClusterConfig | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) return undefined;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    name: 'in-cluster',
    namespace: readConfigFile(join(folder, 'namespace'), "the pod's namespace").trim(),
    ca: readConfigFile(join(folder, 'ca.crt'), "the cluster's CA"),
    user: { tokenFile: join(folder, 'token') },
  };
}

export function readConfigFile(path: string, what: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (cause) {
    throw new ConfigError(`Cannot read ${what}: ${messageOf(cause)}`, { cause });
  }
}
