import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { ClusterConfig, UserConfig } from '../../kube/config.ts';
import { isRecord, valueAt } from '../../kube/json.ts';
import { parseDocuments } from '../../kube/yaml.ts';

export interface MemberAccess {
  member: string;
  proxy: { server: string; ca: string | undefined };
  /** The user's own context for the fleet API. */
  fleet: ClusterConfig;
  namespace: string | undefined;
}

const encode = (text: string | undefined): string | undefined => text && Buffer.from(text).toString('base64');

/** A kubeconfig for one member. Files and plugins are named, not read or run, so that credentials go on rotating. */
export function memberKubeconfig({ member, proxy, fleet, namespace }: MemberAccess): object {
  const { user = {} } = fleet;
  const { certificate, certificateFile, token, tokenFile, exec, oidc } = user;
  if (!(certificate ?? certificateFile ?? token ?? tokenFile ?? exec ?? oidc)) {
    throw new Error(`The context ${fleet.name} has no token or client certificate, and the proxy needs one`);
  }
  // Merged with a file that reaches the member directly, entries of the same name would lend it these credentials.
  const name = `fleet:${member}`;
  const extension = exec?.clusterExtension;
  const cluster = {
    server: addressOf(member, proxy),
    'certificate-authority-data': encode(proxy.ca),
    'proxy-url': fleet.proxyUrl,
    extensions: extension ? [{ name: 'client.authentication.k8s.io/exec', extension }] : undefined,
  };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster }],
    users: [{ name, user: userEntry(user) }],
  };
}

/** The same for a client of our own. */
export function throughGateway({ member, proxy, fleet }: Omit<MemberAccess, 'namespace'>): ClusterConfig {
  return {
    name: member,
    server: addressOf(member, proxy),
    ca: proxy.ca,
    proxyUrl: fleet.proxyUrl,
    user: fleet.user,
  };
}

function addressOf(member: string, { server }: MemberAccess['proxy']): string {
  return `${server.replace(/\/+$/, '')}/${member}`;
}

function userEntry({ exec, oidc, impersonate, ...user }: UserConfig): object {
  return {
    'client-certificate-data': encode(user.certificate),
    'client-certificate': user.certificateFile,
    'client-key-data': encode(user.key),
    'client-key': user.keyFile,
    token: user.token,
    tokenFile: user.tokenFile,
    exec: exec && { ...exec, clusterExtension: undefined },
    'auth-provider': oidc && { name: 'oidc', config: oidcSettings(oidc) },
    as: impersonate?.user,
    'as-uid': impersonate?.uid,
    'as-groups': impersonate?.groups,
    'as-user-extra': impersonate?.extra,
  };
}

function oidcSettings({ kubeconfigFile, userName }: NonNullable<UserConfig['oidc']>): object {
  const [document] = parseDocuments(readFileSync(kubeconfigFile), kubeconfigFile);
  const user = [valueAt(document?.value, 'users')]
    .flat()
    .find((entry) => valueAt(entry, 'name') === userName);
  const settings = valueAt(user, 'user', 'auth-provider', 'config');
  if (!isRecord(settings)) return {};
  const file = settings['idp-certificate-authority'];
  if (!file || typeof file !== 'string') return settings;
  return { ...settings, 'idp-certificate-authority': resolve(dirname(kubeconfigFile), file) };
}
