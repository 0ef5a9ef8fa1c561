import { randomInt } from 'node:crypto';
import type { Client } from '../../kube/client.ts';
import { Secret } from '../../kube/kinds.ts';
import { timestamp, typeMeta, type ObjectName } from '../../kube/object.ts';
import { secretText, toSecretData } from '../../kube/secrets.ts';

// Bootstrap tokens, with which a kubelet asks the workload cluster for its certificate.

export const TOKEN_LIFE_MS = 900_000;
/** A token is looked at this often, so one failure does not let it expire. */
export const TOKEN_CHECK_MS = TOKEN_LIFE_MS / 3;

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';
// A cluster that does not answer must not hold up the others' machines.
const CALL = { timeoutMs: 5000 };

export function newToken(): string {
  const [id, secret] = [6, 16].map((length) =>
    Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join(''),
  );
  return `${id}.${secret}`;
}

export async function createToken(workload: Client, token: string, now: number): Promise<void> {
  const [id, secret] = token.split('.');
  const data = toSecretData({
    'token-id': id,
    'token-secret': secret,
    expiration: timestamp(now + TOKEN_LIFE_MS),
    description: 'Made by Fleetkeel for a machine to join with',
    'usage-bootstrap-signing': 'true',
    'usage-bootstrap-authentication': 'true',
    'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
  });
  const type = 'bootstrap.kubernetes.io/token';
  await workload.create({ ...typeMeta(Secret), metadata: secretName(token), type, data }, CALL);
}

/** In milliseconds. Undefined if the cluster does not have the token. */
export async function lifeLeft(workload: Client, token: string, now: number): Promise<number | undefined> {
  const secret = await workload.find(Secret, secretName(token), CALL);
  const expiration = secretText(secret, 'expiration');
  return secret && (expiration ? Date.parse(expiration) - now : Infinity);
}

export async function extendToken(workload: Client, token: string, now: number): Promise<void> {
  const data = toSecretData({ expiration: timestamp(now + TOKEN_LIFE_MS) });
  await workload.patch(Secret, secretName(token), { data }, CALL);
}

/** Only the id is public, and it is cut by length so that no error shows more of a malformed token. */
function secretName(token: string): ObjectName {
  return { namespace: 'kube-system', name: `bootstrap-token-${token.slice(0, 6)}` };
}
