import { createPublicKey, verify, type KeyObject } from 'node:crypto';
import { isRecord, valueAt } from '../../kube/json.ts';
import { DOCUMENT_LIMIT_BYTES, jsonIn, type Descriptor, type Repository } from './registry.ts';

// Cosign's signatures: under a tag as version 2 stores them, and as the bundles of version 3.

const SIGNATURE = 'dev.cosignproject.cosign/signature';
const BUNDLE = 'application/vnd.dev.sigstore.bundle';
const SIGNING = 'https://sigstore.dev/cosign/sign/v1';
const IN_TOTO = 'application/vnd.in-toto+json';
const MOST_SIGNATURES = 50;

/** Someone's claim about a manifest. Whose, only a key can tell. */
export interface Signature {
  signed: Buffer;
  signature: Buffer;
  annotations: unknown;
}

export interface Signer {
  key: KeyObject;
  /** What the signature must also say. */
  annotations?: Record<string, string> | null | undefined;
}

export function parsePublicKey(pem: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch (cause) {
    throw new Error('a key is not a public key in PEM', { cause });
  }
}

/** Those that are about this very digest. */
export async function signaturesOf(repository: Repository, digest: string): Promise<Signature[]> {
  const tagged = await repository.findManifest(`${digest.replace(':', '-')}.sig`);
  const found: Signature[] = [];
  for (const layer of tagged?.content.layers?.slice(-MOST_SIGNATURES) ?? []) {
    found.push(...simpleSignature(layer, await repository.blob(layer, DOCUMENT_LIMIT_BYTES), digest));
  }
  for (const referrer of (await repository.referrers(digest)).slice(-MOST_SIGNATURES)) {
    const [layer] = (await repository.findManifest(referrer.digest))?.content.layers ?? [];
    if (!layer?.mediaType?.startsWith(BUNDLE)) continue;
    found.push(...bundledSignatures(jsonIn(await repository.blob(layer, DOCUMENT_LIMIT_BYTES)), digest));
  }
  return found;
}

export function hasSigned({ key, annotations }: Signer, signatures: Signature[]): boolean {
  return signatures.some(
    (claim) =>
      Object.entries(annotations ?? {}).every(
        ([name, value]) => valueAt(claim.annotations, name) === value,
      ) && hashesFor(key).some((hash) => verify(hash, claim.signed, key, claim.signature)),
  );
}

/** Cosign 2 hashes with SHA-256 whatever the curve, and cosign 3 by the curve's size. */
function hashesFor({ asymmetricKeyType }: KeyObject): (string | null)[] {
  if (asymmetricKeyType === 'ec') return ['sha256', 'sha384', 'sha512'];
  return asymmetricKeyType === 'rsa' ? ['sha256'] : [null];
}

function simpleSignature({ annotations }: Descriptor, signed: Buffer, digest: string): Signature[] {
  const [payload, signature] = [jsonIn(signed), annotations?.[SIGNATURE]];
  const isAboutIt =
    valueAt(payload, 'critical', 'type') === 'cosign container image signature' &&
    valueAt(payload, 'critical', 'image', 'docker-manifest-digest') === digest;
  return isAboutIt && signature
    ? [{ signed, signature: decode(signature), annotations: valueAt(payload, 'optional') }]
    : [];
}

/** An attestation has the same form, but vouches for something else than the artifact itself. */
function bundledSignatures(bundle: unknown, digest: string): Signature[] {
  const payload = decode(valueAt(bundle, 'dsseEnvelope', 'payload'));
  const statement = jsonIn(payload);
  const [algorithm = '', hex] = digest.split(':');
  const subject = listIn(valueAt(statement, 'subject')).find(
    (one) => valueAt(one, 'digest', algorithm) === hex,
  );
  if (!subject || valueAt(statement, 'predicateType') !== SIGNING) return [];
  const signed = Buffer.concat([
    Buffer.from(`DSSEv1 ${IN_TOTO.length} ${IN_TOTO} ${payload.length} `),
    payload,
  ]);
  return listIn(valueAt(bundle, 'dsseEnvelope', 'signatures'))
    .slice(0, MOST_SIGNATURES)
    .map(({ sig }) => ({ signed, signature: decode(sig), annotations: subject.annotations }));
}

function listIn(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

function decode(base64: unknown): Buffer {
  return Buffer.from(typeof base64 === 'string' ? base64 : '', 'base64');
}
