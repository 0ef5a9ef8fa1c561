import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readUserData } from '../../../test/support/kubeadm-user-data.ts';
import { createAuthority } from '../../pki/certificates.ts';
import { userData } from './user-data.ts';

const ca = await createAuthority('kubernetes', 1);
const cluster = {
  metadata: { name: 'edge' },
  spec: {
    controlPlaneEndpoint: { host: '::1', port: 6443 },
    clusterNetwork: { pods: { cidrBlocks: ['192.168.0.0/16', 'fd00::/48'] } },
  },
};
const make = (role, spec = {}, version = 'v1.34.3') =>
  userData({ role, spec, cluster, version, pairs: { ca }, token: 'the.token' });
const argument = { name: 'v', value: '2' };

test('files and commands need only write_files and runcmd, and stay as they were written', () => {
  const file = { path: '/etc/motd', permissions: '0644', content: 'no: line end' };
  const empty = { users: [], mounts: [], ntp: {}, diskSetup: { partitions: [] }, bootCommands: [] };
  const data = make('worker', {
    ...empty,
    files: [file],
    preKubeadmCommands: ['true'],
    postKubeadmCommands: ['a: b # c'],
    verbosity: 4,
  });
  expect(data).toMatch(/^## template: jinja\n#cloud-config\n/);
  expect(parse(data, { version: '1.1' })).toEqual({
    write_files: expect.arrayContaining([file]),
    runcmd: [
      'true',
      'kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml --v 4 && echo success > /run/cluster-api/bootstrap-success.complete',
      'a: b # c',
    ],
  });
});

test("the first machine gets the Cluster's name, endpoint and networks", () => {
  expect(readUserData(make('init', {}, '1.34.3')).ClusterConfiguration).toEqual({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    clusterName: 'edge',
    kubernetesVersion: 'v1.34.3',
    controlPlaneEndpoint: '[::1]:6443',
    networking: { podSubnet: '192.168.0.0/16,fd00::/48' },
  });
});

test('only a control plane gets keys, and only a worker the taint that waits for its labels', () => {
  const spec = { joinConfiguration: { nodeRegistration: { taints: [] } } };
  const [controlPlane, worker] = ['control-plane', 'worker'].map((role) => readUserData(make(role, spec)));
  expect(controlPlane.files['/etc/kubernetes/pki/ca.key']).toBe(ca.key);
  expect(controlPlane.JoinConfiguration).toMatchObject({
    controlPlane: {},
    nodeRegistration: { taints: [] },
  });
  expect(JSON.stringify(worker)).not.toContain('PRIVATE KEY');
  expect(worker.JoinConfiguration.nodeRegistration.taints).toEqual([
    { key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' },
  ]);
  expect(worker.JoinConfiguration.discovery.bootstrapToken).toEqual({
    token: 'the.token',
    apiServerEndpoint: '[::1]:6443',
    caCertHashes: [expect.stringMatching(/^sha256:[\da-f]{64}$/)],
  });
});

test("discovery by file gets a kubeconfig with the cluster's address and CA, and no token", () => {
  const file = { kubeConfigPath: '/etc/discovery', kubeConfig: { user: { exec: { command: 'login' } } } };
  const { files, JoinConfiguration } = readUserData(
    make('worker', { joinConfiguration: { discovery: { file } } }),
  );
  expect(JoinConfiguration.discovery).toEqual({ file: { kubeConfigPath: '/etc/discovery' } });
  expect(parse(files['/etc/discovery'])).toMatchObject({
    clusters: [
      { cluster: { server: 'https://[::1]:6443', 'certificate-authority-data': btoa(ca.certificate) } },
    ],
    users: [{ user: { exec: { command: 'login', interactiveMode: 'Never' } } }],
  });
});

test.each([
  ['v1.30.9', 'v1beta3', { extraArgs: { v: '2' }, timeoutForControlPlane: '60s' }, undefined, undefined],
  [
    'v1.31.0',
    'v1beta4',
    { extraArgs: [argument] },
    { controlPlaneComponentHealthCheck: '60s' },
    { ControlPlaneKubeletLocalMode: true },
  ],
  ['v1.33.0', 'v1beta4', { extraArgs: [argument] }, { controlPlaneComponentHealthCheck: '60s' }, undefined],
])('Kubernetes %s gets kubeadm API %s', (version, api, apiServer, timeouts, featureGates) => {
  const spec = {
    clusterConfiguration: { apiServer: { extraArgs: [argument] } },
    initConfiguration: { timeouts: { controlPlaneComponentHealthCheckSeconds: 60 } },
  };
  const { ClusterConfiguration: whole, InitConfiguration: init } = readUserData(make('init', spec, version));
  expect([whole.apiVersion, whole.apiServer, init.timeouts, whole.featureGates]).toEqual([
    `kubeadm.k8s.io/${api}`,
    apiServer,
    timeouts,
    featureGates,
  ]);
});

test.each([
  [
    'init',
    { clusterConfiguration: { scheduler: { extraEnvs: [{ name: 'A' }] } } },
    'v1.30.0',
    'extraEnvs needs Kubernetes 1.31',
  ],
  [
    'init',
    { clusterConfiguration: { scheduler: { extraArgs: [argument, argument] } } },
    'v1.30.0',
    'A second argument v',
  ],
  ['init', {}, 'v1.21.0', 'too old'],
  ['worker', { joinConfiguration: { controlPlane: {} } }, 'v1.34.0', 'joinConfiguration.controlPlane'],
])('%s with %j at %s is refused by name', (role, spec, version, name) => {
  expect(() => make(role, spec, version)).toThrow(name);
});
