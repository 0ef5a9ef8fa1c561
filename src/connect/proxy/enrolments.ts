import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { LABELS } from '../../api/add-on/keys.ts';
import type { Cluster } from '../../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../../api/keys.ts';
import type { Client } from '../../kube/client.ts';
import { isConflict } from '../../kube/errors.ts';
import { hashJson } from '../../kube/json.ts';
import { Secret } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { secretText, toSecretData } from '../../kube/secrets.ts';
import { Refused, WRONG_TOKEN } from '../tunnel/ends.ts';

/** One member's right to a tunnel. It is a Secret beside the server: the hub makes it, and the server spends it. */
export interface Enrolment {
  /** Which cluster bears the member's name. Another one starts over. */
  holder: string | undefined;
  token: string | undefined;
  /** The hash of the key that the token was spent on. */
  spentOn: string | undefined;
  /** What the member's certificate must carry. Each spending makes another, and so revokes the last. */
  id: string | undefined;
}

const MOST_TRIES = 3;

export function enrolmentName(member: string): string {
  return `cluster-proxy-member-${member}`;
}

export function enrolledMember({ metadata }: Secret): string | undefined {
  const member = metadata.labels?.[LABELS.enrolment];
  return member && metadata.name === enrolmentName(member) ? member : undefined;
}

export function enrolmentIn(secret: Secret | undefined): Enrolment {
  const [holder, token, spentOn, id] = ['holder', 'token', 'spentOn', 'id'].map((key) =>
    secretText(secret, key),
  );
  return { holder, token, spentOn, id };
}

export function holderOf({ metadata, spec }: Cluster): string {
  return hashJson([spec.id, metadata.annotations?.[ANNOTATIONS.registration]]);
}

export function newEnrolment(namespace: string, member: Cluster): Secret {
  const { name } = member.metadata;
  return {
    ...typeMeta(Secret),
    metadata: { namespace, name: enrolmentName(name), labels: { [LABELS.enrolment]: name } },
    data: toSecretData({ holder: holderOf(member), token: newToken() }),
  };
}

export function holdsToken(secret: Secret | undefined, token: string): boolean {
  const stored = enrolmentIn(secret).token;
  return Boolean(stored && timingSafeEqual(digest(stored), digest(token)));
}

/**
 * Spends a token on a key, and gives the member's id. The same key may ask again, since an answer can be lost.
 * Another key is refused and has the token replaced: that reaches the member alone, which so recovers from a
 * lost key, an expired certificate, or a thief who came first.
 */
export async function redeem(
  client: Client,
  cached: Secret | undefined,
  token: string,
  keyHash: string,
): Promise<string> {
  for (let [secret, tries] = [cached, 1]; ; tries++) {
    const enrolment = enrolmentIn(secret);
    if (!secret || !holdsToken(secret, token)) throw new Refused(WRONG_TOKEN);
    if (enrolment.spentOn === keyHash && enrolment.id) return enrolment.id;
    const id = enrolment.spentOn ? undefined : randomBytes(6).toString('hex');
    const data = id
      ? toSecretData({ spentOn: keyHash, id })
      : { ...toSecretData({ token: newToken() }), spentOn: null };
    try {
      const { resourceVersion } = secret.metadata;
      await client.patch(Secret, secret.metadata, { metadata: { resourceVersion }, data });
    } catch (error) {
      if (!isConflict(error) || tries === MOST_TRIES) throw error;
      secret = await client.find(Secret, secret.metadata);
      continue;
    }
    if (id) return id;
    throw new Refused('The token was spent on another key; a new one is on its way to the member');
  }
}

function newToken(): string {
  return randomBytes(32).toString('base64url');
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
