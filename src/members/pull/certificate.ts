import type * as certificates from 'kubernetes-types/certificates/v1.js';
import { CLIENT_SIGNER } from '../../api/cluster/registration.ts';
import { LABELS } from '../../api/keys.ts';
import type { Client } from '../../kube/client.ts';
import { poll, type Clock } from '../../kube/clock.ts';
import { kindOf, typeMeta, type Typed } from '../../kube/object.ts';
import { createSigningKey, type KeyPair } from '../../pki/certificates.ts';
import { createRequest } from '../../pki/requests.ts';

export type SigningRequest = Typed<certificates.CertificateSigningRequest>;
export const SigningRequest = kindOf<SigningRequest>('certificates.k8s.io/v1', 'CertificateSigningRequest');

export const USAGES = ['digital signature', 'client auth'];

export const CERTIFICATE_SECONDS = 90 * 86_400;
const ANSWER_LIMIT_MS = 45_000;

interface Order {
  /** The one name that the caller's requests may have. */
  name: string;
  user: string;
  annotations?: Record<string, string>;
  clock?: Clock;
  signal?: AbortSignal | undefined;
}

/** Makes a key, and has the fleet API certify it. If the hub refuses, it throws the hub's reason. */
export async function obtainCertificate(fleet: Client, order: Order): Promise<KeyPair> {
  const { name, user, annotations, clock, signal } = order;
  const key = await createSigningKey();
  const request = Buffer.from(await createRequest(key, { commonName: user })).toString('base64');
  await fleet.delete(SigningRequest, { name });
  const { metadata } = await fleet.create<SigningRequest>({
    ...typeMeta(SigningRequest),
    metadata: { name, annotations, labels: { [LABELS.system]: 'true' } },
    spec: { request, signerName: CLIENT_SIGNER, usages: USAGES, expirationSeconds: CERTIFICATE_SECONDS },
  });
  let status: SigningRequest['status'];
  const isAnswered = async (): Promise<boolean> => {
    const stored = await fleet.find(SigningRequest, { name }, { signal });
    if (!stored || stored.metadata.uid !== metadata.uid) {
      throw new Error('Someone else is asking for a certificate with the same credentials');
    }
    status = stored.status;
    const refusal = status?.conditions?.find(({ type }) => type === 'Denied' || type === 'Failed');
    if (refusal) throw new Error(refusal.message);
    return Boolean(status?.certificate);
  };
  try {
    await poll(isAnswered, { timeoutMs: ANSWER_LIMIT_MS, clock, signal });
  } finally {
    // Approved late, with its key gone, it would put out an agent that works. If this fails, Kubernetes removes it.
    await Promise.allSettled([
      fleet.delete(SigningRequest, { name }, { preconditions: { uid: metadata.uid }, timeoutMs: 5000 }),
    ]);
  }
  if (status?.certificate) return { key, certificate: Buffer.from(status.certificate, 'base64').toString() };
  const silent = status?.conditions?.length ? "The fleet API's controller manager" : 'The hub';
  throw new Error(
    `${silent} has not answered the request for a certificate in ${ANSWER_LIMIT_MS / 1000} s; check that it runs`,
  );
}
