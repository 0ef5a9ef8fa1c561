import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadProviderConfig } from '../../src/install/providers/config.ts';
import { identify } from '../../src/install/providers/identity.ts';
import { stringifyYaml } from '../../src/kube/index.ts';

export const host = { version: 'v0.1.0', namespace: 'hub' };

/** Nothing listens there, so a test that falls back on a default URL fails without leaving the machine. */
export const NO_GITHUB = { GITHUB_API_URL: 'http://127.0.0.1:1' };

export function yamlOf(objects) {
  return objects.map((object) => (typeof object === 'string' ? object : stringifyYaml(object))).join('---\n');
}

/** From `{ '1.2': 'v1beta1' }`. */
export function metadataOf(contracts) {
  const releaseSeries = Object.entries(contracts).map(([series, contract]) => {
    const [major, minor] = series.split('.').map(Number);
    return { major, minor, contract };
  });
  return yamlOf([{ apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3', kind: 'Metadata', releaseSeries }]);
}

/** Collects what a call reports. */
export function listener(more = {}) {
  const messages = [];
  return { messages, progress: (message) => void messages.push(message), ...more };
}

/** A home folder with local repositories and a clusterctl.yaml that lists them, for one test. */
export function workshop() {
  const home = mkdtempSync(join(tmpdir(), 'fleetkeel-providers-'));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const providers = new Map();
  const series = {};
  const settings = {};
  const env = { HOME: home, XDG_CONFIG_HOME: join(home, '.config'), ...NO_GITHUB };

  function write(name, content) {
    const path = join(home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }
  function configure(more = {}) {
    Object.assign(settings, more);
    return write(
      '.cluster-api/clusterctl.yaml',
      yamlOf([{ providers: [...providers.values()], ...settings }]),
    );
  }
  return {
    home,
    env,
    write,
    configure,
    config: (variables = {}) => loadProviderConfig({ env: { ...env, ...variables } }),
    release(
      name,
      version,
      objects,
      { type = 'InfrastructureProvider', contract = 'v1beta2', files = {} } = {},
    ) {
      const { label } = identify(type, name);
      series[label] = { ...series[label], [/\d+\.\d+/.exec(version)[0]]: contract };
      const all = {
        'components.yaml': yamlOf(objects),
        'metadata.yaml': metadataOf(series[label]),
        ...files,
      };
      for (const [file, text] of Object.entries(all)) write(`releases/${label}/${version}/${file}`, text);
      providers.set(label, { name, type, url: `\${HOME}/releases/${label}/latest/components.yaml` });
      configure();
    },
    certManager(version, objects = certManagerStandIn(), more = {}) {
      const url = write(`releases/cert-manager/${version}/cert-manager.yaml`, yamlOf(objects));
      configure({ 'cert-manager': { url, ...more } });
    },
  };
}

export function namespace(name) {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

export function configMap(name, data = {}, metadata = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

/** It leaves `replicas` out, as some releases do. */
export function controller(image, { app = 'manager', ...pod } = {}) {
  const spec = { containers: [{ name: 'manager', image }], terminationGracePeriodSeconds: 0, ...pod };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'manager' },
    spec: { selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec } },
  };
}

/** A CRD that takes any field, and stores the last of its versions. */
export function definition(group, kind, versions = ['v1'], more = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((name) => ({ name, served: true, storage: name === versions.at(-1), schema })),
      ...more,
    },
  };
}

/** cert-manager's two kinds, with nothing behind them. */
export function certManagerStandIn() {
  return [
    namespace('cert-manager'),
    ...['Certificate', 'Issuer'].map((kind) => definition('cert-manager.io', kind)),
  ];
}

export function issuer() {
  return {
    apiVersion: 'cert-manager.io/v1',
    kind: 'Issuer',
    metadata: { name: 'own' },
    spec: { selfSigned: {} },
  };
}
