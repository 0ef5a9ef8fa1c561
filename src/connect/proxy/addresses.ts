import { isIPv6 } from 'node:net';
import { ANNOTATIONS, USER_PORT } from '../../api/add-on/keys.ts';
import type { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import type { Service } from '../../kube/kinds.ts';
import { TerminalError } from '../../runtime/errors.ts';

/** Each is missing while a load balancer has no address. */
export interface Addresses {
  agents: URL | undefined;
  users: URL | undefined;
}

export function addressesOf(
  { metadata, spec }: ManagedProxyConfiguration,
  balancer: Service | undefined,
): Addresses {
  const { entrypoint } = spec.proxyServer;
  const [ingress] = balancer?.status?.loadBalancer?.ingress ?? [];
  const host =
    entrypoint?.type === 'Hostname' ? entrypoint.hostname?.value : (ingress?.hostname ?? ingress?.ip);
  const at = (port: number | undefined): URL | undefined =>
    host === undefined ? undefined : parse(`${isIPv6(host) ? `[${host}]` : host}:${port}`, 'The entrypoint');
  const given = metadata.annotations?.[ANNOTATIONS.userEndpoint];
  return {
    agents: at(entrypoint?.port),
    users: given ? parse(given, `The annotation ${ANNOTATIONS.userEndpoint}`) : at(USER_PORT),
  };
}

/** As a certificate names it. */
export function hostOf(address: URL | undefined): string[] {
  return address ? [address.hostname.replace(/^\[|\]$/g, '')] : [];
}

function parse(text: string, source: string): URL {
  const url = `https://${text.replace(/^https:\/\//, '')}`;
  if (/^https:\/\/[^\s@?#/*]+\/?$/.test(url) && URL.canParse(url)) return new URL(url);
  throw new TerminalError(
    'InvalidAddress',
    `${source}, ${text}, is not a host and a port such as proxy.example.com:443`,
  );
}
