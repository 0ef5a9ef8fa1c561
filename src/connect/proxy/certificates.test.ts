import { X509Certificate } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { secretText } from '../../kube/secrets.ts';
import { authoritiesIn } from '../tunnel/credentials.ts';
import { addressesOf } from './addresses.ts';
import { OVERLAP_MS, rotate } from './authorities.ts';
import { certificateSecrets } from './certificates.ts';

const DAY_MS = 86_400_000;
const START = Date.parse('2030-01-01');

function configurationWith(entrypoint, annotations?) {
  const secrets = {
    signingProxyServerSecretName: 'proxy-server',
    signingProxyClientSecretName: 'proxy-client',
    signingAgentServerSecretName: 'agent-server',
  };
  const proxyServer = {
    namespace: 'proxy',
    inClusterServiceName: 'entry',
    entrypoint: { port: 8091, ...entrypoint },
  };
  return {
    metadata: { annotations },
    spec: { authentication: { signer: {}, dump: { secrets } }, proxyServer },
  };
}

/** What the hub stores at one time, given what it had stored. */
async function keep(before, now, value = 'proxy.example.com') {
  const configuration = configurationWith({ type: 'Hostname', hostname: { value } });
  const authorities = await rotate(before?.authorities, now);
  const state = { addresses: addressesOf(configuration), authorities, now };
  const secrets = await certificateSecrets(configuration, state, (name) => before?.secret(name));
  const secret = (name) => secrets.find(({ metadata }) => metadata.name === name);
  const leaf = (name) => new X509Certificate(secretText(secret(name), 'tls.crt'));
  const trusts = (name, certificate) =>
    authoritiesIn(secretText(secret(name), 'ca.crt')).some(({ publicKey }) => certificate.verify(publicKey));
  return { authorities, secrets, secret, leaf, trusts };
}

describe("the server's certificates", () => {
  it('give agents, clients and the server a CA each', async () => {
    const { leaf, trusts } = await keep(undefined, START);
    const certificates = ['agent-server', 'proxy-client', 'cluster-proxy-agent-signer'].map(leaf);
    const acceptedBy = (name) => certificates.map((certificate) => trusts(name, certificate));
    expect(['proxy-server-ca', 'proxy-server', 'agent-server'].map(acceptedBy)).toEqual([
      [true, false, false],
      [false, true, false],
      [false, false, true],
    ]);
  });

  it('stay as they are until they are due, or the entrypoint changes', async () => {
    const first = await keep(undefined, START);
    expect((await keep(first, START + 100 * DAY_MS)).secrets).toEqual(first.secrets);
    const moved = await keep(first, START, 'fd00::7');
    expect(moved.leaf('agent-server').checkIP('fd00::7')).toBeDefined();
    expect(moved.secret('proxy-client')).toEqual(first.secret('proxy-client'));
  });

  it('are valid for years on end, and trusted by a peer whose CAs are two months old', async () => {
    const step = (OVERLAP_MS * 2) / 3;
    const first = await keep(undefined, START);
    let last = first;
    for (let now = START + step; now < START + 6 * 365 * DAY_MS; now += step) {
      const next = await keep(last, now);
      const pairs = {
        'agent-server': 'proxy-server-ca',
        'proxy-client': 'proxy-server',
        'cluster-proxy-agent-signer': 'agent-server',
      };
      for (const [holder, verifier] of Object.entries(pairs)) {
        expect(last.trusts(verifier, next.leaf(holder)) && next.trusts(verifier, last.leaf(holder))).toBe(
          true,
        );
        expect(Date.parse(next.leaf(holder).validTo)).toBeGreaterThan(now + 30 * DAY_MS);
      }
      last = next;
    }
    expect(last.trusts('proxy-server-ca', first.leaf('agent-server'))).toBe(false);
  });
});

describe("the server's addresses", () => {
  const origins = (ingress, annotations?) =>
    Object.values(
      addressesOf(configurationWith({ type: 'LoadBalancerService' }, annotations), {
        status: { loadBalancer: { ingress } },
      }),
    ).map((url) => url?.origin);

  it("are a load balancer's IP or name, once it has one", () => {
    expect(origins([])).toEqual([undefined, undefined]);
    expect(origins([{ ip: 'fd00::7' }])).toEqual(['https://[fd00::7]:8091', 'https://[fd00::7]:9092']);
    expect(origins([{ hostname: 'lb.example.com' }])[0]).toBe('https://lb.example.com:8091');
  });

  it('for people may be given, as a host and a port and nothing more', () => {
    const given = (text) => origins([], { 'fleetkeel.io/user-endpoint': text })[1];
    expect(given('https://kubectl.example.com:8443/')).toBe('https://kubectl.example.com:8443');
    expect(() => given('example.com/path')).toThrow('is not a host and a port');
  });
});
