import { HUB_USER } from '../../api/keys.ts';
import { hashJson } from '../../kube/json.ts';
import { Secret, type Service } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { pairIn, toSecretData } from '../../kube/secrets.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';
import { issueCertificate, renewalTime, type CertificateRequest } from '../../pki/certificates.ts';
import { formatEndpoint, publicEndpoint } from './endpoint.ts';
import { authorityIn, type Authority } from './keys.ts';
import { API, etcdMembers, EXTERNAL_API, HUB, metadataFor, SECRETS } from './names.ts';
import type { Settings } from './settings.ts';

/** Bound to `cluster-admin` on the fleet API. Unlike `system:masters`, that can be taken back. */
export const ADMIN_GROUP = 'fleetkeel:admins';

/** A certificate that the hub keeps in a Secret. */
export interface Leaf {
  secret: string;
  authority: Authority;
  request: Omit<CertificateRequest, 'days'>;
  /** With this, the Secret also holds a kubeconfig, under `value`. */
  server?: string;
}

const LEAF_DAYS = 365;
const ISSUED_FOR = 'fleetkeel.io/issued-for';

/** The certificates that an installation needs. That of the administrator waits until there is an address. */
export function leavesOf(settings: Settings, services: readonly Service[]): Leaf[] {
  const serviceNamed = (name: string): Service | undefined =>
    services.find(({ metadata }) => metadata.name === name);
  const hostsOf = (name: string): string[] => [
    `${name}.${settings.namespace}.svc`,
    ...(serviceNamed(name)?.spec?.clusterIPs ?? []),
  ];
  const webhooks = server(SECRETS.webhooks, 'webhooks', HUB, hostsOf(HUB));
  if (settings.fleetApi !== 'installed') return [webhooks];

  const endpoint = publicEndpoint(settings, serviceNamed(EXTERNAL_API));
  const loopback = ['127.0.0.1', 'localhost'];
  const admin = client(SECRETS.admin, 'fleet', 'fleetkeel:admin', [ADMIN_GROUP]);
  return [
    webhooks,
    server(SECRETS.etcd, 'etcd', 'fleetkeel-etcd', [
      ...etcdMembers(settings.etcdReplicas).flatMap(hostsOf),
      ...loopback,
    ]),
    client(SECRETS.etcdClient, 'etcd', API),
    server(SECRETS.api, 'fleet', API, [...hostsOf(API), ...loopback, ...(endpoint ? [endpoint.host] : [])]),
    client(SECRETS.controllers, 'fleet', 'system:kube-controller-manager'),
    client(SECRETS.hub, 'fleet', HUB_USER),
    ...(endpoint ? [{ ...admin, server: `https://${formatEndpoint(endpoint)}` }] : []),
  ];
}

/** Whether the Secret was made for this leaf, by the present CA. */
export function isIssuedFor(leaf: Leaf, secret: Secret | undefined, keys: Secret): boolean {
  return secret?.metadata.annotations?.[ISSUED_FOR] === fingerprint(leaf, keys);
}

export function isDue(secret: Secret | undefined, now: number): boolean {
  return renewalTime(pairIn(secret)?.certificate ?? '') <= now;
}

export async function issueLeaf(leaf: Leaf, keys: Secret, now: number): Promise<Secret> {
  const authority = authorityIn(keys, leaf.authority);
  const user = await issueCertificate(authority, { ...leaf.request, days: LEAF_DAYS }, now);
  const ca = authority.certificate;
  return {
    ...typeMeta(Secret),
    metadata: {
      ...metadataFor(leaf.secret, keys.metadata.namespace),
      annotations: { [ISSUED_FOR]: fingerprint(leaf, keys) },
    },
    data: toSecretData({
      'tls.crt': user.certificate,
      'tls.key': user.key,
      'ca.crt': ca,
      value: leaf.server && formatKubeconfig({ fleet: { server: leaf.server, ca, user } }),
    }),
  };
}

function server(secret: string, authority: Authority, commonName: string, hosts: string[]): Leaf {
  // etcd's members call each other with the certificate that they serve.
  const usages = authority === 'etcd' ? (['server', 'client'] as const) : (['server'] as const);
  return { secret, authority, request: { commonName, hosts: [...new Set(hosts)], usages: [...usages] } };
}

function client(secret: string, authority: Authority, commonName: string, organizations?: string[]): Leaf {
  return { secret, authority, request: { commonName, organizations, usages: ['client'] } };
}

function fingerprint(leaf: Leaf, keys: Secret): string {
  return hashJson([leaf, authorityIn(keys, leaf.authority).certificate]);
}
