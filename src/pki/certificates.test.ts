import { createPrivateKey, X509Certificate } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { connect } from '../../test/support/kube-cluster.ts';
import { answer, mockServer } from '../../test/support/kube-servers.ts';
import { createAuthority, createSigningKey, issueCertificate } from './certificates.ts';

const DAY_MS = 86_400_000;
const authority = await createAuthority('fleet', 10);
const issue = (request) =>
  issueCertificate(authority, { commonName: 'ann', usages: ['client'], days: 2, ...request });
const inspect = ({ certificate }) => new X509Certificate(certificate);

async function handshake(request) {
  const pair = await issue({ hosts: ['127.0.0.1'], ...request });
  const { config } = await mockServer((_, response) => answer(response, 'trusted'), { pair });
  return connect({ ...config, ca: authority.certificate }).request({ path: '/' });
}

describe('certificates', () => {
  it.each([
    ['RSA-2048', 'pkcs1', 'ECDSA-P384'],
    ['RSA-2048', 'pkcs8', 'RSA-2048'],
    ['ECDSA-P384', 'pkcs8', 'ECDSA-P256'],
  ])('of an authority with a key %s in %s can have a key %s', async (signerType, type, keyType) => {
    const { certificate, key } = await createAuthority('other', 10, Date.now(), signerType);
    const signer = { certificate, key: createPrivateKey(key).export({ type, format: 'pem' }) };
    const pair = await issueCertificate(signer, { commonName: 'ann', usages: ['client'], days: 2, keyType });
    expect(inspect(pair).verify(inspect(signer).publicKey)).toBe(true);
    const { modulusLength, namedCurve } = inspect(pair).publicKey.asymmetricKeyDetails;
    expect(String(modulusLength ?? namedCurve)).toContain(/\d+$/.exec(keyType)[0]);
  });

  it('are signed by their authority alone, come with their key, and cannot sign others', async () => {
    const pair = await issue();
    const namesake = await createAuthority('fleet', 10);
    expect([authority, namesake].map((signer) => inspect(pair).verify(inspect(signer).publicKey))).toEqual([
      true,
      false,
    ]);
    expect(inspect(pair).checkPrivateKey(createPrivateKey(pair.key))).toBe(true);
    expect([inspect(authority).ca, inspect(pair).ca]).toEqual([true, false]);
  });

  it.each(['system:node:a', 'a, O=system:masters', '"quoted"', String.raw`DOMAIN\ann`, '#01', 'Zoë'])(
    'carry the name %s as it is',
    async (name) => {
      const { subject } = inspect(
        await issue({ commonName: name, organizations: [name, 'two'] }),
      ).toLegacyObject();
      expect({ ...subject }).toEqual({ CN: name, O: [name, 'two'] });
    },
  );

  it('name the hosts of a server, by name and by either kind of address', async () => {
    const certificate = inspect(await issue({ hosts: ['api.test', '127.0.0.1', '::1', 'fd00::a:1'] }));
    expect(certificate.checkHost('api.test')).toBe('api.test');
    const addresses = ['127.0.0.1', '::1', 'fd00::a:1'];
    expect([...addresses, '127.0.0.2'].filter((address) => certificate.checkIP(address))).toEqual(addresses);
  });

  it('are valid from a little before now, for a clock that is behind, and for the days asked', async () => {
    const { validFrom, validTo } = inspect(await issue({ days: 2 }));
    expect(Date.parse(validFrom)).toBeLessThan(Date.now() - 60_000);
    expect(Date.parse(validTo) - Date.parse(validFrom)).toBe(2 * DAY_MS + 300_000);
  });

  it('each have a positive serial number of their own', async () => {
    const [one, other] = [inspect(await issue()).serialNumber, inspect(await issue()).serialNumber];
    expect(one).toMatch(/^[0-7][\dA-F]{31}$/);
    expect(one).not.toBe(other);
  });

  it('serve TLS only if issued for that', async () => {
    expect(await handshake({ usages: ['server'] })).toBe('trusted');
    await expect(handshake({ usages: ['client'] })).rejects.toMatchObject({ code: 'INVALID_PURPOSE' });
  });

  it("are trusted also when they have their authority's name", async () => {
    expect(await handshake({ commonName: 'fleet', usages: ['server'] })).toBe('trusted');
  });

  it('are refused once they have expired', async () => {
    await expect(handshake({ usages: ['server'], days: -0.001 })).rejects.toMatchObject({
      code: 'CERT_HAS_EXPIRED',
    });
  });
});

describe('createSigningKey', () => {
  it('gives a P-256 key in the form that the API server reads', async () => {
    const key = await createSigningKey();
    expect(key).toMatch(/^-----BEGIN EC PRIVATE KEY-----/);
    expect(createPrivateKey(key).asymmetricKeyDetails).toEqual({ namedCurve: 'prime256v1' });
  });
});
