import { DNS_LABEL, isPort, MEMBER_NAME } from './names.ts';
import { Refusal } from './refusal.ts';

// Paths are cut, and never decoded or normalised: what was checked is what travels.

/** A request in the service-proxy form. */
export interface ServiceRequest {
  namespace: string;
  service: string;
  port: string;
  protocol: 'http' | 'https';
  /** What the Service is asked for, with the query. */
  path: string;
  /** What came before that. */
  prefix: string;
}

const DOT_SEGMENT = /(\/|%2f)(\.|%2e){1,2}(\/|%2f|$)/i;
const SERVICE_PROXY = /^\/api\/v1\/namespaces\/([^/?]*)\/services\/([^/?]*)\/proxy-service(?=[/?]|$)/;
const SERVICE_ADDRESS = /^(?:(https?):)?([^:]+):([^:]+)$/;

/** Splits `/<member>/<path>?<query>`. Throws `Refusal`. */
export function splitMember(url: string): { member: string; path: string } {
  const [prefix = '', member = ''] = /^\/([^/?]*)/.exec(url) ?? [];
  if (!MEMBER_NAME.test(member)) {
    throw new Refusal(400, "The path must start with a member's name, as in /<member>/api/v1/namespaces");
  }
  if (DOT_SEGMENT.test(url.split('?', 1)[0] ?? '')) {
    throw new Refusal(400, 'The path must not have "." or ".." as a segment');
  }
  return { member, path: after(prefix, url) };
}

/** Undefined for a path that is the API server's to answer. Throws `Refusal`. */
export function parseServiceRequest(url: string): ServiceRequest | undefined {
  const [prefix, namespace = '', address = ''] = SERVICE_PROXY.exec(url) ?? [];
  if (!prefix) return undefined;
  const [, protocol, service = '', port = ''] = SERVICE_ADDRESS.exec(address.replace(/%3a/gi, ':')) ?? [];
  if (!DNS_LABEL.test(namespace) || !DNS_LABEL.test(service) || !isPort(port)) {
    throw new Refusal(
      400,
      'The path to a Service must be /<member>/api/v1/namespaces/<namespace>/services/[http:|https:]<service>:<port>/proxy-service/<path>',
    );
  }
  const path = after(prefix, url);
  return { namespace, service, port, protocol: protocol === 'http' ? 'http' : 'https', path, prefix };
}

function after(prefix: string, url: string): string {
  const rest = url.slice(prefix.length);
  return rest.startsWith('/') ? rest : `/${rest}`;
}
