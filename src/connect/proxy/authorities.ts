import { z } from 'zod';
import { parseJson } from '../../kube/json.ts';
import { Secret } from '../../kube/kinds.ts';
import { keyOf, typeMeta } from '../../kube/object.ts';
import { secretText, toSecretData } from '../../kube/secrets.ts';
import { createAuthority, renewalTime, type KeyPair } from '../../pki/certificates.ts';
import type { Connection } from '../../runtime/connection.ts';
import { SIGNER } from './names.ts';

const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 5 * 365;
/** How long a new CA is only trusted, so that everyone has it before they meet a certificate from it. */
export const OVERLAP_MS = 90 * DAY_MS;
const KEY = 'authorities.json';

/** Oldest first. */
const line = z.array(z.object({ certificate: z.string(), key: z.string() }));
// Each signs for one side alone, so that no agent passes for a client or a server.
const schema = z.object({ servers: line, clients: line, agents: line });
export type Authorities = z.infer<typeof schema>;

/** Without the CAs that have expired, and with a new one for each side whose newest is two thirds spent. */
export async function rotate(stored: Authorities | undefined, now: number): Promise<Authorities> {
  async function next(side: keyof Authorities): Promise<KeyPair[]> {
    const valid = (stored?.[side] ?? []).filter(({ certificate }) => renewalTime(certificate, 1) > now);
    if (valid.some(({ certificate }) => renewalTime(certificate) > now)) return valid;
    // Verifiers look an issuer up by name, so no two may share one.
    return [...valid, await createAuthority(`fleetkeel-tunnel-${side}@${now}`, AUTHORITY_DAYS, now)];
  }
  return { servers: await next('servers'), clients: await next('clients'), agents: await next('agents') };
}

export function signerOf(authorities: KeyPair[], now: number): KeyPair {
  const signer =
    authorities.findLast(({ certificate }) => renewalTime(certificate, 0) + OVERLAP_MS <= now) ??
    authorities[0];
  if (signer) return signer;
  throw new TypeError('There is no CA to sign with');
}

export function bundleOf(authorities: KeyPair[]): string {
  return authorities.map(({ certificate }) => certificate).join('');
}

/** The stored CAs, made or rotated if that is due. The cache of the hub's Secrets must have synced. */
export async function keepAuthorities(
  management: Connection,
  namespace: string,
  now: number,
): Promise<Authorities> {
  const metadata = { namespace, name: SIGNER };
  const secret = management.informer(Secret, { namespace }).get(metadata);
  const authorities = await rotate(secret && authoritiesIn(secret), now);
  const data = toSecretData({ [KEY]: JSON.stringify(authorities) });
  if (!secret) await management.client.create({ ...typeMeta(Secret), metadata, data });
  else if (secret.data?.[KEY] !== data[KEY]) {
    const { resourceVersion } = secret.metadata;
    await management.client.patch(Secret, metadata, { metadata: { resourceVersion }, data });
  }
  return authorities;
}

function authoritiesIn(secret: Secret): Authorities {
  try {
    return schema.parse(parseJson(secretText(secret, KEY) ?? ''));
  } catch {
    // The parser's message could quote a key.
    throw new Error(
      `Cannot read ${KEY} in the Secret ${keyOf(secret.metadata)}; restore it, or delete it to have new CAs made`,
    );
  }
}
