import { isIP, isIPv6 } from 'node:net';
import type { Service } from '../../kube/kinds.ts';
import { PORTS } from './names.ts';
import type { Settings } from './settings.ts';

export interface Endpoint {
  host: string;
  port: number;
}

export const DEFAULT_NODE_PORT = 32_443;
export const DEFAULT_LOAD_BALANCER_PORT = 443;

const DNS_NAME = /^(?=.{1,253}$)([a-z\d]([a-z\d-]*[a-z\d])?\.)*[a-z]([a-z\d-]*[a-z\d])?$/;

export function parseEndpoint(text: string): Endpoint {
  const [, bracketed, bare, digits] = /^(?:https:\/\/)?(?:\[(.+)\]|([^:]+)):(\d{1,5})\/?$/.exec(text) ?? [];
  const [host, port] = [(bracketed ?? bare ?? '').toLowerCase(), Number(digits)];
  if ((isIP(host) || DNS_NAME.test(host)) && port >= 1 && port <= 65_535) return { host, port };
  throw new Error(`--fleet-endpoint ${text} is not a host and a port, such as fleet.example.com:443`);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/**
 * Where people and agents reach an installed fleet API. With nothing set, that is through `kubectl port-forward`.
 * Undefined while a load balancer has no address.
 */
export function publicEndpoint(settings: Settings, external: Service | undefined): Endpoint | undefined {
  if (settings.fleetEndpoint) return parseEndpoint(settings.fleetEndpoint);
  if (settings.fleetServiceType !== 'LoadBalancer') return { host: '127.0.0.1', port: PORTS.api };
  const [ingress] = external?.status?.loadBalancer?.ingress ?? [];
  const host = ingress?.hostname ?? ingress?.ip;
  return host ? { host, port: DEFAULT_LOAD_BALANCER_PORT } : undefined;
}
