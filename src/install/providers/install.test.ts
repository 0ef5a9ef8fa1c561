import { describe, expect, test } from 'vitest';
import {
  configMap,
  controller,
  definition,
  host,
  issuer,
  listener,
  metadataOf,
  namespace,
  workshop,
  yamlOf,
} from '../../../test/support/provider-releases.ts';
import { describeObject } from '../../kube/object.ts';
import { overrideImage } from './images.ts';
import { prepareInstall } from './install.ts';
import { inNamespace } from './target-namespace.ts';

const prepare = (shop, request, progress = listener()) =>
  prepareInstall(undefined, shop.config(), host, request, progress);
const versionOf = async (shop, name = 'a', progress = listener()) =>
  (await prepare(shop, { infrastructure: [name] }, progress)).installs.at(-1).version;

describe('what an installation holds', () => {
  test('the CRD, the components in order and labelled, and last the entries, the same each time', async () => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [
      controller('a.test/m:1'),
      definition('a.test', 'Widget'),
      issuer(),
      namespace('a'),
    ]);
    shop.configure({ images: { 'infrastructure-a': { repository: 'mirror.test' } } });
    const request = { infrastructure: ['a', 'local'], controlPlane: ['-'] };

    const { objects: all, needsCertManager, steps } = await prepare(shop, request);

    const { hubObjects } = steps;
    expect(all.slice(1, hubObjects.length + 1)).toEqual(hubObjects);
    expect(
      hubObjects.filter(({ kind }) => kind === 'ClusterRole').map(({ metadata }) => metadata.name),
    ).toEqual(
      ['enrolment', 'cluster-api', 'providers', 'bootstrap-kubeadm', 'infrastructure-local'].map(
        (name) => `fleetkeel-hub-${name}`,
      ),
    );
    const objects = all.filter((object) => !hubObjects.includes(object));
    expect(objects.map(describeObject)).toEqual([
      'CustomResourceDefinition providers.clusterctl.cluster.x-k8s.io',
      'Namespace a',
      'Issuer a/own',
      'CustomResourceDefinition widgets.a.test',
      'Deployment a/manager',
      'Provider hub/bootstrap-kubeadm',
      'Provider hub/infrastructure-local',
      'Provider a/infrastructure-a',
      'Provider hub/cluster-api',
    ]);
    const labels = { 'clusterctl.cluster.x-k8s.io': '', 'cluster.x-k8s.io/provider': 'infrastructure-a' };
    expect(objects.slice(1, 5).map(({ metadata }) => metadata.labels)).toEqual([
      labels,
      labels,
      labels,
      labels,
    ]);
    expect(objects[4].spec.template.spec.containers[0].image).toBe('mirror.test/m:1');
    expect(needsCertManager).toBe(true);
    expect((await prepare(shop, request)).objects).toEqual(all);
  });

  test('nothing, if the core is opted out of', async () => {
    expect(await prepare(workshop(), { core: '-' })).toMatchObject({ objects: [], installs: [] });
  });

  test('no built-in whose kinds another provider of the same request brings', async () => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [namespace('a'), definition('bootstrap.cluster.x-k8s.io', 'KubeadmConfig')]);
    const { installs } = await prepare(shop, { infrastructure: ['a'] });
    expect(installs.map(({ label }) => label)).toEqual([
      'cluster-api',
      'control-plane-kubeadm',
      'infrastructure-a',
    ]);
  });

  test('a file from the overrides folder, which adds no version', async () => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [namespace('released')]);
    for (const version of ['v1.0.0', 'v1.0.1']) {
      shop.write(
        `.cluster-api/overrides/infrastructure-a/${version}/components.yaml`,
        yamlOf([namespace('usual')]),
      );
    }
    shop.write('own/infrastructure-a/v1.0.0/components.yaml', yamlOf([namespace('own')]));
    const chosen = async () => (await prepare(shop, { infrastructure: ['a'] })).installs.at(-1);
    expect(await chosen()).toMatchObject({ version: 'v1.0.0', namespace: 'usual' });
    shop.configure({ overridesFolder: '${HOME}/own' });
    expect(await chosen()).toMatchObject({ version: 'v1.0.0', namespace: 'own' });
  });
});

describe('the latest version', () => {
  test('is a pre-release only if there is no release, and never of an unknown contract', async () => {
    const shop = workshop();
    shop.release('a', 'v1.1.0-rc.1', [namespace('a')]);
    expect(await versionOf(shop)).toBe('v1.1.0-rc.1');
    shop.release('a', 'v1.0.0', [namespace('a')]);
    shop.release('a', 'v2.0.0', [namespace('a')], { contract: 'v1' });
    expect(await versionOf(shop)).toBe('v1.0.0');
  });

  test("keeps to the core's contract", async () => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [namespace('a')], { contract: 'v1beta1' });
    shop.release('a', 'v2.0.0', [namespace('a')]);
    expect(await versionOf(shop)).toBe('v2.0.0');
    shop.release('cluster-api', 'v1.10.0', [namespace('capi')], {
      type: 'CoreProvider',
      contract: 'v1beta1',
    });
    expect(await versionOf(shop)).toBe('v1.0.0');
  });

  test('passes over a version that the metadata lacks, with a warning', async () => {
    const shop = workshop();
    const files = { 'metadata.yaml': metadataOf({ '1.0': 'v1beta2' }) };
    for (const version of ['v1.0.0', 'v1.1.0']) shop.release('a', version, [namespace('a')], { files });
    const progress = listener();
    expect(await versionOf(shop, 'a', progress)).toBe('v1.0.0');
    expect(progress.messages).toEqual([expect.stringContaining('Ignoring infrastructure-a v1.1.0')]);
    await expect(versionOf(shop, 'a:v1.1.0')).rejects.toThrow('has no release series for v1.1.0');
  });

  test('gives way to the version in the URL, and that to a named one', async () => {
    const shop = workshop();
    for (const version of ['v1.0.0', 'v1.1.0', 'v1.2.0']) shop.release('a', version, [namespace('a')]);
    const url = 'file://${HOME}/releases/infrastructure-a/v1.1.0/components.yaml';
    shop.configure({ providers: [{ name: 'a', type: 'InfrastructureProvider', url }] });
    expect([await versionOf(shop), await versionOf(shop, 'a:v1.0.0')]).toEqual(['v1.1.0', 'v1.0.0']);
  });
});

describe('what is refused', () => {
  test('the missing variables of all providers, at once', async () => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [namespace('${B}')]);
    shop.release('b', 'v1.0.0', [namespace('${A}${C}')], { type: 'AddonProvider' });
    await expect(prepare(shop, { infrastructure: ['a'], addon: ['b'] })).rejects.toThrow(
      '[A, B, C] is not set',
    );
  });

  test.each([
    [{ infrastructure: ['nobody'] }, 'There is no InfrastructureProvider called nobody'],
    [{ infrastructure: ['constructor'] }, 'There is no InfrastructureProvider called constructor'],
    [{ infrastructure: ['../a'] }, 'a name has lower-case letters'],
    [{ infrastructure: ['a:../../v1.0.0'] }, 'a version looks like v1.2.3'],
    [{ infrastructure: ['a:'] }, 'a version looks like v1.2.3'],
    [{ infrastructure: ['a:v9.0.0'] }, 'has no release v9.0.0 with components.yaml; the newest are v1.0.0'],
    [{ infrastructure: ['a', 'a:v1.0.0'] }, 'named twice'],
    [{ infrastructure: ['ns/a'] }, 'use --target-namespace'],
    [{ infrastructure: ['a'], core: '-' }, 'needs a core provider'],
    [{ infrastructure: ['a'], targetNamespace: 'A/b' }, 'The target namespace "A/b"'],
    [{ core: 'fleetkeel' }, "the label fleetkeel is Fleetkeel's own"],
    [{ core: 'cluster-api:v1.13.2' }, 'built into Fleetkeel and takes its version, v0.1.0, not v1.13.2'],
  ])('the request %j', async (request, message) => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', [namespace('a')]);
    await expect(prepare(shop, request)).rejects.toThrow(message);
  });

  const misnamed = {
    ...definition('infrastructure.cluster.x-k8s.io', 'Box'),
    metadata: { name: 'crates.infrastructure.cluster.x-k8s.io' },
  };
  const withMetadata = (text) => ({ files: { 'metadata.yaml': text } });
  test.each([
    ['holds no objects', [], {}],
    ['has no Namespace; pass --target-namespace', [configMap('a')], {}],
    ['has more than one Namespace', [namespace('a'), namespace('b')], {}],
    ['components.yaml:1: kind is missing', ['apiVersion: v1\n'], {}],
    ['is not named after its kind Box', [namespace('a'), misnamed], {}],
    ['lacks its group, its kind or its versions', [namespace('a'), { ...misnamed, spec: null }], {}],
    ['brings CRDs of the core provider', [namespace('a'), definition('cluster.x-k8s.io', 'Machine')], {}],
    ['follows the contract v1alpha4, where v1beta1 or v1beta2', [namespace('a')], { contract: 'v1alpha4' }],
    ['releaseSeries: Too small', [namespace('a')], withMetadata(metadataOf({}))],
    [
      'kind: Invalid input',
      [namespace('a')],
      withMetadata(metadataOf({ '1.0': 'v1beta2' }).replace('Metadata', 'Other')),
    ],
    ['apiVersion: Invalid input', [namespace('a')], withMetadata('')],
  ])('a release: %s', async (message, objects, options) => {
    const shop = workshop();
    shop.release('a', 'v1.0.0', objects, options);
    await expect(versionOf(shop, 'a:v1.0.0')).rejects.toThrow(message);
  });

  test.each([
    ['${HOME}/a/v1.0.0/c.yaml', 'a local repository is <folder>/infrastructure-a/<version or latest>/<file>'],
    ['${HOME}/infrastructure-a/latest/c.yaml', 'Cannot list the releases of infrastructure-a'],
    [
      'https://gitlab.invalid/api/v4/projects/a/packages/generic/a/v1.0.0/c.yaml',
      'GitLab repositories are not supported',
    ],
    ['https://other.invalid/a/b/releases/latest/c.yaml', 'for GitHub Enterprise, also set GITHUB_API_URL'],
    ['https://github.com/a/b/releases/latest/..%2Fc.yaml', 'expected a path or https://github.com/'],
    ['https://me:sesame@github.com/a/b/releases/latest/c.yaml', /^(?!.*sesame).*holds credentials/],
  ])('the URL %s', async (url, message) => {
    const shop = workshop();
    shop.configure({ providers: [{ name: 'a', type: 'InfrastructureProvider', url }] });
    await expect(versionOf(shop)).rejects.toThrow(message);
  });
});

test.each([
  ['r.test/a/m:1', {}, 'r.test/a/m:1'],
  ['r.test:5000/a/m:1', { all: { repository: 'x.test/' } }, 'x.test/m:1'],
  ['m', { all: { tag: '2' } }, 'm:2'],
  ['r.test/m:1', { all: { repository: 'x', tag: '2' }, p: { tag: '3' }, 'p/m': { name: 'n' } }, 'x/n:3'],
  ['r.test/m:1', { other: { tag: '2' }, 'p/other': { tag: '3' } }, 'r.test/m:1'],
  ['r.test/m:1@sha256:ab', { p: { repository: 'x' } }, 'x/m:1@sha256:ab'],
  ['r.test/m:1@sha256:ab', { p: { tag: '2' } }, 'r.test/m:2'],
])('the image %s under %j is %s', (image, overrides, expected) => {
  expect(overrideImage(image, 'p', overrides)).toBe(expected);
});

test('moving to a namespace rewrites every reference to the old one, and nothing else', () => {
  const objectsIn = (where) => {
    const object = (kind, rest, metadata = {}) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name: 'a', ...metadata },
      ...rest,
    });
    const clientConfig = { service: { name: 'w', namespace: where } };
    const injected = { annotations: { 'cert-manager.io/inject-ca-from': `${where}/serving` } };
    const subjects = [
      { kind: 'ServiceAccount', name: 'a', namespace: where },
      { kind: 'Group', name: 'old' },
    ];
    const dnsNames = [`w.${where}`, `w.${where}.svc`, `w.${where}.svc.cluster.local`, 'old.example'];
    return [
      namespace(where),
      configMap('a', { text: 'old' }, { namespace: where }),
      object('ClusterRoleBinding', { subjects }),
      object('RoleBinding', { subjects }, { namespace: where }),
      object(
        'MutatingWebhookConfiguration',
        { webhooks: [{ clientConfig }, { clientConfig: { url: 'u' } }] },
        injected,
      ),
      object('ValidatingWebhookConfiguration', { webhooks: [{ clientConfig }] }, injected),
      object(
        'CustomResourceDefinition',
        { spec: { scope: 'Cluster', names: { kind: 'Global' }, conversion: { webhook: { clientConfig } } } },
        injected,
      ),
      object('Global', {}),
      object('APIService', { spec: clientConfig }),
      object('Certificate', { spec: { dnsNames } }, { namespace: where }),
    ];
  };
  const before = objectsIn('old');
  expect(inNamespace(before, 'new')).toEqual(objectsIn('new'));
  expect(before).toEqual(objectsIn('old'));
});
