import type { Headers } from './headers.ts';
import { DNS_LABEL } from './names.ts';
import { Refusal } from './refusal.ts';
import type { Action } from './reviews.ts';
import { ANONYMOUS, AUTHENTICATED, type User } from './users.ts';

// The agent may impersonate anyone, so it must ask of a caller what the API server would have asked.

const EXTRA = 'impersonate-extra-';
const UNAUTHENTICATED = 'system:unauthenticated';
const SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

/** Whom a request asks to act as, if anyone. Throws `Refusal`. */
export function requestedUser(headers: Headers): User | undefined {
  const valuesOf = (name: string): string[] =>
    (headers[name] ?? []).map((value) => Buffer.from(value, 'latin1').toString());
  const [username] = valuesOf('impersonate-user');
  const uid = valuesOf('impersonate-uid')[0] || undefined;
  const groups = valuesOf('impersonate-group');
  const extra = new Map<string, string[]>();
  for (const name of Object.keys(headers).filter((header) => header.startsWith(EXTRA))) {
    const key = unescapeKey(name.slice(EXTRA.length));
    extra.set(key, [...(extra.get(key) ?? []), ...valuesOf(name)]);
  }
  if (username) return { username, uid, groups, extra: Object.fromEntries(extra) };
  if (!uid && groups.length === 0 && extra.size === 0) return undefined;
  throw new Refusal(400, 'To impersonate a group, a UID or an extra field, also name a user with --as');
}

/** All that a caller must be allowed in order to act as this user, in the API server's order. */
export function rightsToImpersonate({ username, groups, uid, extra = {} }: User): Action[] {
  const core = { verb: 'impersonate', group: '', version: '' };
  const authentication = { verb: 'impersonate', group: 'authentication.k8s.io', version: 'v1' };
  const account = serviceAccountOf(username);
  return [
    account
      ? { ...core, resource: 'serviceaccounts', ...account }
      : { ...core, resource: 'users', name: username },
    ...groups.map((name) => ({ ...core, resource: 'groups', name })),
    ...Object.entries(extra).flatMap(([subresource, values]) =>
      values.map((name) => ({ ...authentication, resource: 'userextras', subresource, name })),
    ),
    ...(uid ? [{ ...authentication, resource: 'uids', name: uid }] : []),
  ];
}

/** With the groups that the API server adds to an impersonated user. A review adds none. */
export function withImpliedGroups(user: User): User {
  const account = user.groups.length === 0 && serviceAccountOf(user.username);
  const groups = account
    ? ['system:serviceaccounts', `system:serviceaccounts:${account.namespace}`]
    : user.groups;
  const implied = user.username === ANONYMOUS ? UNAUTHENTICATED : AUTHENTICATED;
  const isSettled = groups.includes(implied) || groups.includes(UNAUTHENTICATED);
  return { ...user, groups: isSettled ? groups : [...groups, implied] };
}

export function impersonationHeaders({ username, groups, uid, extra = {} }: User): Headers {
  const entries: [string, string[]][] = [
    ['impersonate-user', [username]],
    ['impersonate-group', groups],
    ['impersonate-uid', uid ? [uid] : []],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [EXTRA + escapeKey(key), values]),
  ];
  return Object.fromEntries(
    entries
      .filter(([, values]) => values.length > 0)
      .map(([name, values]) => [name, values.map((value) => Buffer.from(value).toString('latin1'))]),
  );
}

function serviceAccountOf(username: string): { namespace: string; name: string } | undefined {
  const [, namespace = '', name = ''] = /^system:serviceaccount:([^:]*):([^:]*)$/.exec(username) ?? [];
  return DNS_LABEL.test(namespace) && SUBDOMAIN.test(name) ? { namespace, name } : undefined;
}

function unescapeKey(escaped: string): string {
  try {
    return decodeURIComponent(escaped);
  } catch {
    // The API server too takes a malformed key as it stands.
    return escaped;
  }
}

/** Capitals too, since the name of a header has no case. */
function escapeKey(key: string): string {
  return key.replace(/[^a-z0-9.-]+/g, (text) => Buffer.from(text).toString('hex').replace(/../g, '%$&'));
}
