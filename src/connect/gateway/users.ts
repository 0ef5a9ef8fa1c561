import { USER_PREFIX } from '../../api/add-on/keys.ts';
import { valueAt } from '../../kube/json.ts';
import { Refusal } from './refusal.ts';

/** Someone, as Kubernetes' reviews describe them. */
export interface User {
  username: string;
  groups: string[];
  uid?: string | undefined;
  extra?: Record<string, string[]> | undefined;
}

export const AUTHENTICATED = 'system:authenticated';
export const ANONYMOUS = 'system:anonymous';

// A header cannot hold the one, and loses the other, which would turn "admin " into "admin".
const UNFIT_FOR_A_HEADER = /\p{Cc}| $/u;

/** On the hub. Only the name and the groups travel. */
export function encodeCaller({ username, groups }: User): string {
  return Buffer.from(JSON.stringify({ username, groups })).toString('base64url');
}

/** On the member. The prefix is added here, so that nothing from the hub can name one of the member's own users. */
export function decodeCaller(header: unknown): User {
  const sent = jsonIn(header);
  const [username, groups] = [valueAt(sent, 'username'), valueAt(sent, 'groups')];
  if (!username || !Array.isArray(groups)) throw new Refusal(400, 'The request does not say who is calling');
  return { username: prefixed(username), groups: groups.map(prefixed) };
}

function prefixed(name: unknown): string {
  if (typeof name === 'string' && !UNFIT_FOR_A_HEADER.test(name)) return USER_PREFIX + name;
  throw new Refusal(
    403,
    `The user or group ${JSON.stringify(name)} cannot be named to a member: it has a control character or ends in a space`,
  );
}

function jsonIn(header: unknown): unknown {
  try {
    return JSON.parse(Buffer.from(String(header), 'base64url').toString());
  } catch {
    return undefined;
  }
}
