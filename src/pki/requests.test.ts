import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { certify, createAuthority, createSigningKey } from './certificates.ts';
import { createRequest, readRequest } from './requests.ts';

test.each(['ECDSA-P256', 'RSA-2048'])(
  'a request for a %s key leads to a certificate for that key',
  async (type) => {
    const [key, authority] = [await createSigningKey(type), await createAuthority('ca', 1)];
    const request = await readRequest(
      await createRequest(key, { commonName: 'a, "b"', organizations: ['c'] }),
    );
    expect(request).toMatchObject({
      subject: [
        ['O', 'c'],
        ['CN', 'a, "b"'],
      ],
      hasExtensions: false,
    });

    const issued = new X509Certificate(
      await certify(authority, request.publicKey, { commonName: 'other', usages: ['client'], days: 1 }),
    );
    expect(issued.subject).toBe('CN=other');
    expect(issued.checkPrivateKey(createPrivateKey(key))).toBe(true);
  },
);

test('a request that was altered, or is none, is not read', async () => {
  const pem = await createRequest(await createSigningKey(), { commonName: 'member1' });
  const body = atob(pem.replace(/-----.*-----|\n/g, '')).replace('member1', 'member2');
  const altered = `-----BEGIN CERTIFICATE REQUEST-----\n${btoa(body)}\n-----END CERTIFICATE REQUEST-----\n`;
  expect(await Promise.all([altered, '', 'text'].map(readRequest))).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
