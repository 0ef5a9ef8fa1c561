import { createHash, type webcrypto } from 'node:crypto';
import { library, nameOf, type Subject } from './certificates.ts';
import { publicKeyOf, signatureOf, signingKeyOf } from './keys.ts';

/** What a signing request asks for. Its signature has been checked, so its maker holds the key. */
export interface SigningRequest {
  /** Every attribute of the subject, in order, such as `['CN', 'alice']`. */
  subject: [type: string, value: string][];
  /** Whether it asks for anything more, such as other names. */
  hasExtensions: boolean;
  publicKey: webcrypto.CryptoKey;
  /** The SHA-256 of the public key, in hex. */
  keyHash: string;
}

const LONGEST_REQUEST = 16 * 1024;

/** A PKCS #10 request for a private key, both as PEM text. */
export async function createRequest(key: string, subject: Subject): Promise<string> {
  const privateKey = await signingKeyOf(key);
  const request = await (
    await library()
  ).Pkcs10CertificateRequestGenerator.create({
    name: await nameOf(subject),
    keys: { privateKey, publicKey: await publicKeyOf(key, privateKey) },
    signingAlgorithm: signatureOf(privateKey),
  });
  return `${request.toString('pem')}\n`;
}

/** Undefined for anything but a request that its own key has signed. */
export async function readRequest(pem: string): Promise<SigningRequest | undefined> {
  if (pem.length > LONGEST_REQUEST) return undefined;
  const x509 = await library();
  try {
    const request = new x509.Pkcs10CertificateRequest(pem);
    if (!(await request.verify())) return undefined;
    return {
      subject: request.subjectName
        .toJSON()
        .flatMap((part) => Object.entries(part))
        .flatMap(([type, values]) => values.map((value): [string, string] => [type, value])),
      hasExtensions: request.extensions.length > 0,
      publicKey: await request.publicKey.export(),
      keyHash: createHash('sha256').update(new Uint8Array(request.publicKey.rawData)).digest('hex'),
    };
  } catch {
    return undefined;
  }
}
