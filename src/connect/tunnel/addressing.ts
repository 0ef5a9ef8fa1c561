import { createHash } from 'node:crypto';
import { DialError, type Target } from './dialling.ts';
import type { Members } from './ends.ts';
import { isAddress } from './messages.ts';

export interface Address {
  host: string;
  port: number;
}

/** Says where a client's address leads, or throws `DialError`. */
export type Router = (address: Address) => { member: string; target: Target };

const API_SERVER: Target = { type: 'api-server' };
const HASHED_SUFFIX = '.open-cluster-management.proxy';

/** From `host:port` or `[IPv6]:port`. */
export function parseAddress(text: string): Address | undefined {
  const [, bracketed, plain, digits] = /^(?:\[([\da-f:.]+)\]|([^:]+?)\.?):(\d{1,5})$/i.exec(text) ?? [];
  const [host, port] = [(bracketed ?? plain ?? '').toLowerCase(), Number(digits)];
  return isAddress(host, port) ? { host, port } : undefined;
}

/** The name under which cluster-proxy's clients know a member's API server. */
function hashedName(member: string): string {
  return `cluster-${createHash('sha256').update(member).digest('hex').slice(0, 48)}${HASHED_SUFFIX}`;
}

/** For the client port, where the host names the member. */
export function routeByHost(members: Members): Router {
  let hashes = new Map<string, string>();
  let byHash = new Map<string, string>();

  function memberWithHash(host: string): string | undefined {
    if (!byHash.has(host)) {
      hashes = new Map([...members.names()].map((name) => [name, hashes.get(name) ?? hashedName(name)]));
      byHash = new Map([...hashes].map(([name, hash]) => [hash, name]));
    }
    return byHash.get(host);
  }

  return ({ host, port }) => {
    const labels = host.split('.');
    const [first = '', namespace, svc, last] = labels;
    if (labels.length === 4 && svc === 'svc' && last) {
      return { member: last, target: { type: 'address', host: `${first}.${namespace}.svc`, port } };
    }
    if (labels.length <= 2) return { member: first, target: API_SERVER };
    const member = host.endsWith(HASHED_SUFFIX) && memberWithHash(host);
    if (member) return { member, target: API_SERVER };
    throw new DialError(
      'UnknownMember',
      `${host} names no member. Use MEMBER or SERVICE.NAMESPACE.svc.MEMBER`,
    );
  };
}

/** For a socket, which has one member. */
export function routeToMember(member: string): Router {
  const hashed = hashedName(member);
  return ({ host, port }) => {
    const labels = host.split('.');
    const isApiServer = host === hashed || (labels.length <= 2 && labels[0] === member);
    return { member, target: isApiServer ? API_SERVER : { type: 'address', host, port } };
  };
}
