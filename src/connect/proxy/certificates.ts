import { LABELS } from '../../api/add-on/keys.ts';
import type { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import { hashJson } from '../../kube/json.ts';
import { Secret } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { pairIn, toSecretData } from '../../kube/secrets.ts';
import { issueCertificate, renewalTime, type KeyPair } from '../../pki/certificates.ts';
import { hostOf, type Addresses } from './addresses.ts';
import { bundleOf, signerOf, type Authorities } from './authorities.ts';
import { SECRETS, SERVER, type Purpose } from './names.ts';

interface Leaf {
  purpose: Purpose;
  name: string;
  /** Without any, it is a client's. */
  hosts?: string[];
  /** Whom its holder accepts at the other end. */
  trusts?: keyof Authorities;
}

export const ISSUED_FOR = 'fleetkeel.io/issued-for';
const LEAF_DAYS = 180;

/** The server's certificates and CAs. A stored certificate stays unless it is due, or is not for these names or this CA. */
export async function certificateSecrets(
  configuration: ManagedProxyConfiguration,
  { addresses, authorities, now }: { addresses: Addresses; authorities: Authorities; now: number },
  stored: (name: string) => Secret | undefined,
): Promise<Secret[]> {
  async function leafSecret({ purpose, name, hosts, trusts }: Leaf): Promise<Secret> {
    const signer = signerOf(authorities[hosts ? 'servers' : 'clients'], now);
    const request = {
      commonName: purpose,
      hosts,
      usages: [hosts ? ('server' as const) : ('client' as const)],
    };
    const issuedFor = hashJson([request, signer.certificate]);
    const kept =
      stored(name)?.metadata.annotations?.[ISSUED_FOR] === issuedFor ? pairIn(stored(name)) : undefined;
    const pair =
      kept && renewalTime(kept.certificate) > now
        ? kept
        : await issueCertificate(signer, { ...request, days: LEAF_DAYS }, now);
    return secretFor(
      purpose,
      name,
      { ...filesOf(pair), 'ca.crt': trusts && bundleOf(authorities[trusts]) },
      issuedFor,
    );
  }
  return [
    secretFor('server-ca', SECRETS['server-ca'], { 'ca.crt': bundleOf(authorities.servers) }),
    ...(await Promise.all(leavesOf(configuration, addresses).map(leafSecret))),
    secretFor('agent-signer', SECRETS['agent-signer'], filesOf(signerOf(authorities.agents, now))),
  ];
}

export function secretFor(
  purpose: Purpose,
  name: string,
  files: Record<string, string | undefined>,
  issuedFor?: string,
): Secret {
  const annotations = issuedFor ? { [ISSUED_FOR]: issuedFor } : undefined;
  return {
    ...typeMeta(Secret),
    metadata: { name, labels: { [LABELS.purpose]: purpose }, annotations },
    data: toSecretData(files),
  };
}

function leavesOf({ spec }: ManagedProxyConfiguration, addresses: Addresses): Leaf[] {
  const { signer, dump } = spec.authentication;
  const { namespace, inClusterServiceName } = spec.proxyServer;
  const hostsOf = (service: string, others: string[]): string[] => [
    ...new Set([
      ...['', '.svc', '.svc.cluster.local'].map((suffix) => `${service}.${namespace}${suffix}`),
      '127.0.0.1',
      'localhost',
      ...hostOf(addresses.agents),
      ...others,
    ]),
  ];
  const hosts = hostsOf(inClusterServiceName, signer.selfSigned?.additionalSANs ?? []);
  const userHosts = hostsOf(SERVER.userService, [
    ...hostOf(addresses.users),
    ...(spec.userServer?.additionalSANs ?? []),
  ]);
  return [
    { purpose: 'proxy-server', name: dump.secrets.signingProxyServerSecretName, hosts, trusts: 'clients' },
    { purpose: 'agent-server', name: dump.secrets.signingAgentServerSecretName, hosts, trusts: 'agents' },
    { purpose: 'proxy-client', name: dump.secrets.signingProxyClientSecretName, trusts: 'servers' },
    { purpose: 'user-server', name: SECRETS['user-server'], hosts: userHosts },
  ];
}

function filesOf({ certificate, key }: KeyPair): Record<string, string> {
  return { 'tls.crt': certificate, 'tls.key': key };
}
