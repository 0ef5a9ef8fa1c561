import { execFile } from 'node:child_process';
import { createPublicKey, X509Certificate } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { userData } from '../../src/lifecycle/kubeadm/user-data.ts';
import { createAuthority, createSigningKey, issueCertificate } from '../../src/pki/certificates.ts';
import { findBinaries } from '../../src/testing/index.ts';
import { readUserData } from '../support/kubeadm-user-data.ts';

// The generated data, as judged by the programs that read it. Nothing here changes the host or uses the network.

const run = promisify(execFile);
const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-kubeadm-'));
afterAll(() => rm(folder, { recursive: true, force: true }));

const key = await createSigningKey('RSA-2048');
const pairs = {
  ca: await createAuthority('kubernetes', 3650),
  etcd: await createAuthority('etcd-ca', 3650),
  proxy: await createAuthority('front-proxy-ca', 3650, Date.now(), 'RSA-2048'),
  sa: { key, certificate: createPublicKey(key).export({ type: 'spki', format: 'pem' }) },
};
const cluster = {
  metadata: { name: 'edge' },
  spec: {
    controlPlaneEndpoint: { host: '127.0.0.1', port: 6443 },
    clusterNetwork: { pods: { cidrBlocks: ['192.168.0.0/16'] }, serviceDomain: 'edge.local' },
  },
};
const HOSTNAME = '{{ ds.meta_data["local_hostname"] }}';
const token = 'abcdef.0123456789abcdef';
const extraArgs = [{ name: 'v', value: '2' }];
// An address for documentation. It is only written into certificates.
const localAPIEndpoint = { advertiseAddress: '192.0.2.1', bindPort: 6443 };

/** Every field that the kubeadm API of this version has. */
function fullSpec(role, isNew) {
  const ifNew = (fields) => (isNew ? fields : {});
  const extraEnvs = [{ name: 'A', value: 'yes' }];
  const component = {
    extraArgs,
    extraVolumes: [{ name: 'a', hostPath: '/a', mountPath: '/a', readOnly: true, pathType: 'File' }],
    ...ifNew({ extraEnvs }),
  };
  const node = {
    nodeRegistration: {
      name: HOSTNAME,
      criSocket: `unix://${folder}/no-runtime.sock`,
      taints: [{ key: 'a', value: 'on', effect: 'NoSchedule' }],
      kubeletExtraArgs: extraArgs,
      ignorePreflightErrors: ['Swap'],
      imagePullPolicy: 'Never',
      imagePullSerial: true,
    },
    skipPhases: ['preflight'],
    patches: { directory: '/patches' },
    timeouts: {
      controlPlaneComponentHealthCheckSeconds: 60,
      tlsBootstrapSeconds: 60,
      ...ifNew({
        kubeletHealthCheckSeconds: 1,
        kubernetesAPICallSeconds: 1,
        etcdAPICallSeconds: 1,
        discoverySeconds: 1,
      }),
    },
  };
  const image = { imageRepository: 'mirror', imageTag: 'v1.12.1' };
  return {
    clusterConfiguration: {
      apiServer: { ...component, certSANs: ['localhost'] },
      controllerManager: component,
      scheduler: component,
      etcd: {
        local: {
          ...image,
          dataDir: '/etcd',
          extraArgs,
          serverCertSANs: ['a'],
          peerCertSANs: ['b'],
          ...ifNew({ extraEnvs }),
        },
      },
      dns: image,
      certificatesDir: join(folder, 'pki'),
      imageRepository: 'mirror',
      featureGates: { RootlessControlPlane: false },
      caCertificateValidityPeriodDays: 3650,
      ...ifNew({ certificateValidityPeriodDays: 90, encryptionAlgorithm: 'ECDSA-P256' }),
    },
    initConfiguration: {
      ...node,
      localAPIEndpoint,
      bootstrapTokens: [{ token, description: 'a', ttlSeconds: 60, usages: ['authentication'] }],
    },
    joinConfiguration: {
      ...node,
      caCertPath: '/ca.crt',
      controlPlane: role === 'worker' ? undefined : { localAPIEndpoint },
    },
    files: [
      { path: '/a', owner: 'root:root', permissions: '0644', append: true, content: ' yes\n\tno\n\n' },
      { path: '/b', encoding: 'base64', content: '1234' },
    ],
    bootCommands: ['true'],
    preKubeadmCommands: ['echo "a: b" # c', `echo '${HOSTNAME}'`],
    postKubeadmCommands: ['1'],
    users: [
      {
        name: 'ann',
        gecos: 'Ann',
        groups: 'a, b',
        homeDir: '/ann',
        inactive: false,
        shell: '/bin/sh',
        passwd: '$6$a',
        primaryGroup: 'a',
        lockPassword: false,
        sudo: 'ALL=(ALL) NOPASSWD:ALL',
        sshAuthorizedKeys: ['ssh-ed25519 a'],
      },
    ],
    ntp: { enabled: true, servers: ['localhost'] },
    diskSetup: {
      partitions: [
        { device: '/dev/a', layout: true, overwrite: false, tableType: 'gpt' },
        {
          device: '/dev/b',
          diskLayout: [{ percentage: 60 }, { percentage: 40, partitionType: 'LinuxSwap' }],
        },
      ],
      filesystems: [
        {
          device: '/dev/a',
          filesystem: 'ext4',
          label: 'a',
          partition: 'auto',
          overwrite: true,
          replaceFS: 'ntfs',
          extraOpts: ['-F'],
        },
      ],
    },
    mounts: [['LABEL=a', '/etcd']],
    verbosity: 2,
  };
}

/** As it is after Jinja. */
function rendered(role, version) {
  const spec = fullSpec(role, version !== 'v1.30.0');
  return userData({ role, spec, cluster, version, pairs, token })
    .replace('## template: jinja\n', '')
    .replaceAll(HOSTNAME, 'node-1');
}

async function saved(name, text) {
  await mkdir(dirname(name), { recursive: true });
  await writeFile(name, text);
  return name;
}

function kubeadmFile(data) {
  const [, text] = Object.entries(readUserData(data).files).find(([path]) =>
    path.startsWith('/run/kubeadm/'),
  );
  return saved(join(folder, 'kubeadm.yaml'), text);
}

describe.each(['init', 'control-plane', 'worker'])('the data for %s', (role) => {
  test("passes cloud-init's schema", async () => {
    const file = await saved(join(folder, 'user-data'), rendered(role, 'v1.34.3'));
    expect((await run('cloud-init', ['schema', '--config-file', file])).stdout).toMatch(/^Valid/m);
  });

  test.each([
    ['1.33.4', 'v1.33.4'],
    ['1.34.3', 'v1.34.3'],
    // It still reads v1beta3.
    ['1.33.4', 'v1.30.0'],
  ])('passes kubeadm %s when made for %s', async (binary, version) => {
    const { kubeadm } = await findBinaries(['kubeadm'], { version: binary });
    const file = await kubeadmFile(rendered(role, version).replace('v1.30.0', `v${binary}`));
    const { stdout, stderr } = await run(kubeadm, ['config', 'validate', '--config', file]);
    expect(stdout).toBe('ok\n');
    expect(stderr).not.toContain('unknown field');
  });
});

test('kubeadm signs with our authorities, and we with the ones that it makes', async () => {
  const { kubeadm } = await findBinaries(['kubeadm']);
  const data = rendered('init', 'v1.34.3');
  const pki = join(folder, 'pki');
  for (const [path, text] of Object.entries(readUserData(data).files)) {
    if (path.startsWith(pki)) await saved(path, text);
  }
  const config = await kubeadmFile(data);
  const { stdout } = await run(kubeadm, ['init', 'phase', 'certs', 'all', '--config', config]);
  expect(stdout.match(/Using (the )?existing/g)).toHaveLength(4);
  const read = (name) => readFile(join(pki, name), 'utf8');
  const isSigned = (leaf, { certificate }) =>
    new X509Certificate(leaf).verify(new X509Certificate(certificate).publicKey);
  expect(isSigned(await read('apiserver.crt'), pairs.ca)).toBe(true);
  expect(isSigned(await read('etcd/server.crt'), pairs.etcd)).toBe(true);

  await rm(pki, { recursive: true });
  await saved(config, (await readFile(config, 'utf8')).replace('ECDSA-P256', 'RSA-2048'));
  await run(kubeadm, ['init', 'phase', 'certs', 'ca', '--config', config]);
  const theirs = { certificate: await read('ca.crt'), key: await read('ca.key') };
  const { certificate } = await issueCertificate(theirs, { commonName: 'ann', usages: ['client'], days: 1 });
  expect(isSigned(certificate, theirs)).toBe(true);
  expect(new X509Certificate(certificate).checkIssued(new X509Certificate(theirs.certificate))).toBe(true);
});

test('a worker pins the CA by the SHA-256 of its public key, as kubeadm documents it', async () => {
  const { stdout } = await run('sh', [
    '-c',
    'openssl x509 -pubkey -noout -in "$0" | openssl pkey -pubin -outform der | openssl dgst -sha256 -r',
    await saved(join(folder, 'ca.crt'), pairs.ca.certificate),
  ]);
  const { caCertHashes } = readUserData(rendered('worker', 'v1.34.3')).JoinConfiguration.discovery
    .bootstrapToken;
  expect(caCertHashes).toEqual([`sha256:${stdout.split(' ')[0]}`]);
});
