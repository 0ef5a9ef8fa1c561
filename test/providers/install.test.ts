import { describe, expect, test } from 'vitest';
import { Provider } from '../../src/api/provider/provider.ts';
import { listProviders, refreshBuiltIns, removeBuiltIns } from '../../src/install/providers/inventory.ts';
import { ConfigMap, CustomResourceDefinition, Deployment, Namespace } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds } from '../support/cli.ts';
import { providerCluster, refusal } from '../support/provider-cluster.ts';
import {
  certManagerStandIn,
  configMap,
  controller,
  definition,
  host,
  issuer,
  namespace,
  workshop,
  yamlOf,
} from '../support/provider-releases.ts';

const cluster = providerCluster({ nodes: 1 });
const { install, upgrade, inventory } = cluster;
const DEFAULTS = ['bootstrap-kubeadm', 'cluster-api', 'control-plane-kubeadm'].map(
  (label) => `hub/${label} v0.1.0`,
);

describe('built-in providers', () => {
  test('a cluster without the inventory has no providers', async () => {
    expect(await listProviders(cluster.client)).toEqual([]);
    await expect(removeBuiltIns(cluster.client)).resolves.toBeUndefined();
  });

  test('the first run enters the defaults, and the second writes nothing', async () => {
    const config = workshop().config();
    await install(config);
    expect(await inventory()).toEqual(DEFAULTS);
    expect(await cluster.client.get(Provider, { namespace: 'hub', name: 'bootstrap-kubeadm' })).toMatchObject(
      {
        providerName: 'kubeadm',
        type: 'BootstrapProvider',
        metadata: {
          labels: {
            'clusterctl.cluster.x-k8s.io': '',
            'clusterctl.cluster.x-k8s.io/core': 'inventory',
            'cluster.x-k8s.io/provider': 'bootstrap-kubeadm',
            'fleetkeel.io/built-in': 'true',
          },
        },
      },
    );
    expect(await install(config)).toMatchObject({ writes: 0, prepared: { installs: [] } });
  });

  test('a default that was opted out of does not come with a later run', async () => {
    const config = workshop().config();
    await install(config, { bootstrap: ['-'], controlPlane: ['-'] });
    await install(config, { infrastructure: ['local'] });
    expect(await inventory()).toEqual(['hub/cluster-api v0.1.0', 'hub/infrastructure-local v0.1.0']);
  });

  test('refreshing and removing them leaves other providers alone', async () => {
    const shop = workshop();
    shop.release('other', 'v1.0.0', [namespace('other')]);
    await install(shop.config(), { infrastructure: ['other'] });
    const other = 'other/infrastructure-other v1.0.0';

    await refreshBuiltIns(cluster.client, { ...host, version: 'v0.2.0' });
    expect(await inventory()).toEqual([...DEFAULTS.map((line) => line.replace('v0.1', 'v0.2')), other]);
    await removeBuiltIns(cluster.client);
    expect(await inventory()).toEqual([other]);
  });

  test('a provider that brings one of its CRDs switches a built-in off for good', async () => {
    const shop = workshop();
    const crd = definition('infrastructure.cluster.x-k8s.io', 'AzureASOManagedCluster', [
      'v1alpha1',
      'v1beta1',
    ]);
    shop.release('azure', 'v1.0.0', [namespace('capz'), crd]);
    await install(shop.config(), { infrastructure: ['azure-aso'] });

    const { messages } = await install(shop.config(), { infrastructure: ['azure'] });
    const again = await install(shop.config(), { infrastructure: ['azure-aso'] });

    expect(messages).toContainEqual(
      expect.stringContaining('Switching off the built-in infrastructure-azure-aso'),
    );
    expect(again).toMatchObject({ writes: 0, messages: [expect.stringContaining('stays off')] });
    expect(await inventory()).toEqual([...DEFAULTS, 'capz/infrastructure-azure v1.0.0']);
  });

  test.each([
    ['its own namespace', undefined, 'capi'],
    ["the hub's namespace", 'hub', 'hub'],
  ])('a release with the same label takes over, in %s', async (_where, targetNamespace, expected) => {
    const shop = workshop();
    await install(shop.config());
    shop.release('cluster-api', 'v1.11.0', [namespace('capi')], { type: 'CoreProvider' });

    await install(shop.config(), { core: 'cluster-api', targetNamespace });
    await install(workshop().config(), { core: 'cluster-api' });
    await removeBuiltIns(cluster.client);

    expect(await inventory()).toEqual([`${expected}/cluster-api v1.11.0`]);
  });
});

describe('a provider from a repository', () => {
  test('is installed with its own objects of its own kinds, waited for, and then left alone', async () => {
    const shop = workshop();
    const own = { apiVersion: 'whole.test/v1', kind: 'Widget', metadata: { name: 'default' } };
    const objects = [
      own,
      namespace('whole'),
      definition('whole.test', 'Widget'),
      controller('a.test/m:${TAG}'),
    ];
    shop.release('whole', 'v1.0.0', objects);
    const request = { infrastructure: ['whole'], targetNamespace: 'elsewhere' };

    await install(shop.config({ TAG: '7' }), request, { waitMs: 60_000 });

    expect(await cluster.client.get(Deployment, { namespace: 'elsewhere', name: 'manager' })).toMatchObject({
      spec: { template: { spec: { containers: [{ image: 'a.test/m:7' }] } } },
      status: { availableReplicas: 1 },
    });
    expect(await cluster.client.find(own, { namespace: 'elsewhere', name: 'default' })).toBeDefined();
    expect(await install(shop.config(), request, { waitMs: 60_000 })).toMatchObject({ writes: 0 });
    await expect(install(shop.config(), { infrastructure: ['whole:v2.0.0'] })).rejects.toMatchObject(
      refusal('use fleetkeel upgrade apply'),
    );
    await expect(install(shop.config(), { ...request, targetNamespace: 'third' })).rejects.toMatchObject(
      refusal('is installed in elsewhere'),
    );
  });

  test.each([1, 2, 3, 4, 5, 6])(
    'completes, with the defaults, after being cut at write %i',
    async (stopAfter) => {
      const shop = workshop();
      const name = `cut${stopAfter}`;
      shop.release(name, 'v1.0.0', [
        namespace(name),
        definition(`${name}.test`, 'Widget'),
        configMap('last'),
      ]);

      const first = await install(shop.config(), { infrastructure: [name] }, { stopAfter });
      await install(shop.config(), { infrastructure: [name] });

      expect(first.interrupted).toBe(true);
      expect(await inventory()).toEqual([...DEFAULTS, `${name}/infrastructure-${name} v1.0.0`]);
      expect(await cluster.client.find(ConfigMap, { namespace: name, name: 'last' })).toBeDefined();
    },
  );

  test('whose controller never becomes available ends in a timeout that says why, each time', async () => {
    const shop = workshop();
    shop.release('stuck', 'v1.0.0', [
      namespace('stuck'),
      controller('a.test/m', { nodeSelector: { no: 'such' } }),
    ]);
    const attempt = () => install(shop.config(), { infrastructure: ['stuck'] }, { waitMs: 500 });
    await expect(attempt()).rejects.toThrow('Deployment stuck/manager is not available');
    const message = await eventually(
      () => attempt().catch((error) => error.message),
      (text) => /node affinity|selector/.test(text),
    );
    expect(message).toContain('Deployment stuck/manager is not available');
  });

  test("does not pass on a variable's value from the API server's refusal", async () => {
    const shop = workshop();
    shop.release('leak', 'v1.0.0', [
      namespace('leak'),
      configMap('a', {}, { labels: { key: '${PASSWORD}' } }),
    ]);
    const error = await install(shop.config({ PASSWORD: 'open sesame' }), { infrastructure: ['leak'] }).catch(
      (thrown) => thrown,
    );
    expect(error.message).toContain('Invalid value: "${PASSWORD}"');
    expect(`${error.stack} ${error.cause}`).not.toContain('sesame');
  });

  test("never touches Fleetkeel's own objects, also before they exist", async () => {
    const shop = workshop();
    const shared = await cluster.client.get(Namespace, { name: host.namespace });
    shop.release('rude', 'v1.0.0', [namespace(host.namespace), configMap('fleetkeel-settings')]);
    shop.release('polite', 'v1.0.0', [namespace(host.namespace), configMap('mine')]);

    await expect(install(shop.config(), { infrastructure: ['rude'] })).rejects.toMatchObject(
      refusal("would overwrite ConfigMap hub/fleetkeel-settings, which is Fleetkeel's own"),
    );
    await install(shop.config(), { infrastructure: ['polite'] });
    expect(await cluster.client.get(Namespace, shared.metadata)).toEqual(shared);
  });

  test('a core that cannot serve an installed provider is refused', async () => {
    const shop = workshop();
    shop.release('modern', 'v1.0.0', [namespace('modern')]);
    await install(shop.config(), { infrastructure: ['modern'] });
    shop.release('cluster-api', 'v1.10.0', [namespace('capi')], {
      type: 'CoreProvider',
      contract: 'v1beta1',
    });
    await expect(install(shop.config(), { core: 'cluster-api' })).rejects.toMatchObject(
      refusal('cannot serve infrastructure-modern, which follows v1beta2'),
    );
  });
});

describe('cert-manager', () => {
  const record = { name: 'certificates.cert-manager.io' };
  const versionInCluster = async () =>
    (await cluster.client.find(CustomResourceDefinition, record))?.metadata.annotations?.[
      'cert-manager.clusterctl.cluster.x-k8s.io/version'
    ];
  const part = (name) => configMap(name, {}, { namespace: 'cert-manager' });
  const has = async (name) => Boolean(await cluster.client.find(ConfigMap, part(name).metadata));
  const remove = async () => {
    await cluster.client.delete(CustomResourceDefinition, record);
    await eventually(async () => !(await cluster.client.find(CustomResourceDefinition, record)));
  };

  test('is installed only for a provider that needs it, and moved forward only by an upgrade', async () => {
    const shop = workshop();
    shop.certManager('v1.1.0', [...certManagerStandIn(), part('old')]);
    shop.release('plain', 'v1.0.0', [namespace('plain')]);
    for (const name of ['needy', 'second']) shop.release(name, 'v1.0.0', [namespace(name), issuer()]);
    await install(shop.config(), { infrastructure: ['plain'] });
    expect(await versionInCluster()).toBeUndefined();

    // Its CRDs alone would pass for a working cert-manager.
    await install(shop.config(), { infrastructure: ['needy'] }, { stopAfter: 3 });
    expect([await versionInCluster(), await has('old')]).toEqual(['v1.1.0', false]);
    await install(shop.config(), { infrastructure: ['needy'] });
    expect(await has('old')).toBe(true);

    shop.certManager('v1.2.0', [...certManagerStandIn(), part('new')]);
    await install(shop.config(), { infrastructure: ['second'] });
    expect(await versionInCluster()).toBe('v1.1.0');
    await upgrade(shop.config(), { contract: 'v1beta2' }, { stopAfter: 3 });
    await upgrade(shop.config(), { contract: 'v1beta2' });
    expect([await versionInCluster(), await has('old'), await has('new')]).toEqual(['v1.2.0', false, true]);

    shop.certManager('v1.1.0');
    expect(await upgrade(shop.config(), { contract: 'v1beta2' })).toMatchObject({ writes: 0 });
  });

  test("is never installed when it is someone else's, and is waited for", async () => {
    await remove();
    const shop = workshop();
    shop.certManager('v9.0.0', certManagerStandIn(), { externallyProvisioned: true });
    shop.release('guest', 'v1.0.0', [namespace('guest'), issuer()]);
    const request = { infrastructure: ['guest'] };
    await expect(install(shop.config(), request)).rejects.toMatchObject(refusal('has no cert-manager'));

    shop.certManager('v9.0.0', certManagerStandIn(), { timeout: '1s' });
    await cluster.client.create(definition('cert-manager.io', 'Certificate', ['v0']));
    await expect(install(shop.config(), request)).rejects.toThrow(
      /accepts no certificates after 1 s\n.*Certificate/,
    );

    shop.certManager('v9.0.0');
    await cluster.client.apply(definition('cert-manager.io', 'Certificate', ['v0', 'v1']), { force: true });
    await install(shop.config(), request);
    expect(await inventory()).toContain('guest/infrastructure-guest v1.0.0');
    expect(await versionInCluster()).toBeUndefined();
  });
});

describe('generate cluster', () => {
  const generate = (shop, ...args) =>
    fleetkeelIn(
      shop.home,
      ['generate', 'cluster', 'edge', '--kubeconfig', cluster.kubeconfig, ...args],
      shop,
    );

  test("takes the installed provider's template, and leaves out a ClusterClass that the cluster has", async () => {
    const shop = workshop();
    const apiVersion = 'cluster.x-k8s.io/v1beta2';
    const clusterClass = { apiVersion, kind: 'ClusterClass', metadata: { name: 'small' } };
    const topology = { classRef: { name: 'small' } };
    const files = {
      'cluster-template.yaml': yamlOf([
        { apiVersion, kind: 'Cluster', metadata: { name: 'a' }, spec: { topology } },
      ]),
      'clusterclass-small.yaml': yamlOf([clusterClass, configMap('part')]),
    };
    const objects = [namespace('classy'), definition('cluster.x-k8s.io', 'ClusterClass', ['v1beta2'])];
    objects[1].metadata.name = 'clusterclasses.cluster.x-k8s.io';
    objects[1].spec.names.plural = 'clusterclasses';
    shop.release('classy', 'v1.0.0', objects, { files });
    await install(shop.config(), { infrastructure: ['classy'] });
    shop.release('classy', 'v1.1.0', objects);
    const kinds = async () => (await succeeds(generate(shop))).match(/(?<=^kind: ).*/gm);

    expect(await kinds()).toEqual(['ClusterClass', 'ConfigMap', 'Cluster']);
    await cluster.client.create(configMap('part'));
    expect((await generate(shop)).stderr).toContain('ConfigMap default/part exists already');
    await cluster.client.create(clusterClass);
    expect(await kinds()).toEqual(['Cluster']);
  });

  test('reads a template from a ConfigMap', async () => {
    const shop = workshop();
    const data = { mine: yamlOf([configMap('${CLUSTER_NAME}')]) };
    await cluster.client.create(configMap('templates', data, { namespace: 'hub' }));
    const from = ['--from-config-map', 'templates', '--from-config-map-namespace', 'hub'];

    expect(await succeeds(generate(shop, ...from, '--from-config-map-key', 'mine'))).toContain('name: edge');
    expect((await generate(shop, ...from)).stderr).toContain('ConfigMap hub/templates has no key template');
  });
});
