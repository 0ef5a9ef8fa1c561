import { createPrivateKey, createPublicKey, KeyObject, webcrypto } from 'node:crypto';

/** By kubeadm's names. Where it can be left out, it is `ECDSA-P256`. */
export type KeyType = 'ECDSA-P256' | 'ECDSA-P384' | 'RSA-2048' | 'RSA-3072' | 'RSA-4096';

const RSA = { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };
const RSA_EXPONENT = new Uint8Array([1, 0, 1]);

export function newKeys(type: KeyType = 'ECDSA-P256'): Promise<webcrypto.CryptoKeyPair> {
  const size = Number(/\d+$/.exec(type)?.[0]);
  const algorithm = type.startsWith('RSA')
    ? { ...RSA, modulusLength: size, publicExponent: RSA_EXPONENT }
    : { name: 'ECDSA', namedCurve: `P-${size}` };
  return webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
}

/** From an RSA or ECDSA key in any of PEM's encodings. */
export function signingKeyOf(pem: string): Promise<webcrypto.CryptoKey> {
  const jwk = createPrivateKey(pem).export({ format: 'jwk' });
  if (jwk.kty !== 'RSA' && jwk.kty !== 'EC') throw new Error('Only RSA and ECDSA keys can sign certificates');
  const algorithm = jwk.kty === 'RSA' ? RSA : { name: 'ECDSA', namedCurve: jwk.crv };
  return webcrypto.subtle.importKey('jwk', jwk, algorithm, false, ['sign']);
}

export function publicKeyOf(pem: string, { algorithm }: webcrypto.CryptoKey): Promise<webcrypto.CryptoKey> {
  const spki = createPublicKey(pem).export({ type: 'spki', format: 'der' });
  return webcrypto.subtle.importKey('spki', spki, algorithm, true, ['verify']);
}

export function signatureOf({ algorithm }: webcrypto.CryptoKey): { name: string; hash: string } {
  return { name: algorithm.name, hash: 'SHA-256' };
}

/** In the encodings that kubeadm writes itself. */
export function pemOf(key: webcrypto.CryptoKey): string {
  const type = key.algorithm.name === RSA.name ? 'pkcs1' : 'sec1';
  return KeyObject.from(key).export({ type, format: 'pem' }).toString();
}
