import { expect, test } from 'vitest';
import { configDifference, configFor, whyOutdated } from './up-to-date.ts';
import { changedImage, updatedConfiguration } from './workload-config.ts';

const scheduler = (...pairs) => ({
  clusterConfiguration: {
    scheduler: { extraArgs: pairs.map((pair) => ({ name: pair[0], value: pair.slice(1) })) },
  },
});
const joining = (joinConfiguration) => ({ joinConfiguration });

test.each([
  ['the order of arguments', scheduler('a1', 'b2'), scheduler('b2', 'a1')],
  ['empty values', { files: [], clusterConfiguration: { apiServer: {}, imageRepository: '' } }, {}],
  [
    'defaults',
    { format: 'cloud-config', files: [{ path: '/a', append: false }] },
    { files: [{ path: '/a' }] },
  ],
  ['timeouts', joining({ timeouts: { discoverySeconds: 1 } }), {}],
  ['CoreDNS', { clusterConfiguration: { dns: { imageTag: 'v2' } } }, {}],
  ["the first machine's settings", { initConfiguration: { skipPhases: ['a'] } }, {}],
  [
    "what upstream's providers fill in",
    {},
    {
      clusterConfiguration: {
        controlPlaneEndpoint: 'a:1',
        featureGates: { ControlPlaneKubeletLocalMode: true },
      },
      ...joining({
        discovery: { bootstrapToken: { token: 'a.b' } },
        nodeRegistration: { imagePullPolicy: 'IfNotPresent' },
      }),
    },
  ],
])('a joined machine is not replaced for %s', (_what, wanted, actual) => {
  expect(configDifference(wanted, configFor(actual, 'join'))).toBeUndefined();
});

test.each([
  ['clusterConfiguration.scheduler.extraArgs', scheduler('a1', 'a2'), scheduler('a2', 'a1')],
  ['clusterConfiguration.scheduler.extraArgs', scheduler('a'), {}],
  ['clusterConfiguration.featureGates.A', { clusterConfiguration: { featureGates: { A: false } } }, {}],
  ['joinConfiguration.nodeRegistration.taints', joining({ nodeRegistration: { taints: [] } }), {}],
  ['preKubeadmCommands', { preKubeadmCommands: ['a', 'b'] }, { preKubeadmCommands: ['b', 'a'] }],
])('a joined machine is replaced for %s', (path, wanted, actual) => {
  expect(configDifference(wanted, configFor(actual, 'join'))).toBe(path);
});

test.each([
  [{}, undefined],
  [{ version: 'v1.34.1' }, 'Its version is v1.34.0, not v1.34.1'],
  [{ kubeadmConfigSpec: joining({ skipPhases: ['a'] }) }, undefined],
  [
    { kubeadmConfigSpec: { initConfiguration: { skipPhases: ['a'] } } },
    'Its KubeadmConfig differs in initConfiguration.skipPhases',
  ],
  [{ rollout: { after: '2030-01-01T00:00:00Z' } }, undefined],
  [{ rollout: { after: '2030-03-01T00:00:00Z' } }, 'It is older than rollout.after'],
  [{ rollout: { after: '2030-09-01T00:00:00Z' } }, undefined],
  [{ rollout: { before: { certificatesExpiryDays: 29 } } }, undefined],
  [
    { rollout: { before: { certificatesExpiryDays: 30 } } },
    'Its certificates expire at 2030-07-01T00:00:00Z',
  ],
])('with %j, why the first machine is outdated: %s', (change, why) => {
  const spec = { version: '1.34.0', machineTemplate: { spec: { infrastructureRef: {} } }, ...change };
  const machine = {
    metadata: { creationTimestamp: '2030-02-01T00:00:00Z' },
    spec: { version: 'v1.34.0' },
    status: { certificatesExpiryDate: '2030-07-01T00:00:00Z' },
  };
  expect(whyOutdated({ spec }, { machine, config: {} }, Date.parse('2030-06-01T00:00:00Z'))).toBe(why);
});

test("kubeadm's stored configuration keeps its networks and defaults, and loses what the spec has dropped", () => {
  const kept = {
    networking: { dnsDomain: 'cluster.local' },
    imageRepository: 'mirror',
    dns: { disabled: true },
  };
  const current = { ...kept, apiVersion: 'old', scheduler: { extraArgs: { v: '2' } } };
  expect(
    updatedConfiguration(current, { apiVersion: 'new', networking: {}, imageRepository: undefined }),
  ).toEqual({ ...kept, apiVersion: 'new' });
});

test.each([
  ['host:5000/a/proxy:v1', undefined, 'v2', 'host:5000/a/proxy:v2'],
  ['a/proxy:v1@sha256:0', 'mirror/', 'v1', 'mirror/proxy:v1@sha256:0'],
  ['a/proxy:v1@sha256:0', undefined, 'v2', 'a/proxy:v2'],
  ['proxy', 'mirror', undefined, 'mirror/proxy'],
])('the image %s with repository %s and tag %s is %s', (image, repository, tag, changed) => {
  expect(changedImage(image, repository, tag)).toBe(changed);
});
