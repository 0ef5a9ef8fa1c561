import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { DEPLOYMENT_CONFIGS } from './add-on.ts';
import { chooseConfigs, resolveConfigs } from './configs.ts';

const deployments = { group: DEPLOYMENT_CONFIGS.group, resource: DEPLOYMENT_CONFIGS.resource };
const proxies = { group: 'proxy.open-cluster-management.io', resource: 'managedproxyconfigurations' };
const definition = {
  spec: {
    supportedConfigs: [
      { ...proxies, defaultConfig: { name: 'cluster-proxy' } },
      { ...deployments, defaultConfig: { namespace: 'shared', name: 'usual' } },
    ],
  },
};
const own = (name) => ({ ...deployments, namespace: 'edge', name });
const chosen = (configs) => chooseConfigs(definition, { spec: { configs } }).map(({ name }) => name);

it('a member that names no config has the defaults, sorted by kind', () => {
  expect(chosen(undefined)).toEqual(['usual', 'cluster-proxy']);
});

it("a member's configs replace the default of their own kind only, in their order and each once", () => {
  expect(chosen([own('z'), own('a'), own('z')])).toEqual(['z', 'a', 'cluster-proxy']);
});

it('a reference has the generation, and the hash of all but type, metadata and status', () => {
  const config = {
    apiVersion: 'v',
    kind: 'K',
    metadata: { generation: 4 },
    spec: { b: 1, a: 'x' },
    status: {},
  };
  const specHash = createHash('sha256').update('{"spec":{"a":"x","b":1}}').digest('hex');
  expect(resolveConfigs([own('mine')], [DEPLOYMENT_CONFIGS], () => config)).toEqual({
    references: [
      {
        ...own('mine'),
        lastObservedGeneration: 4,
        desiredConfig: { namespace: 'edge', name: 'mine', specHash },
      },
    ],
    configs: [config],
    problems: [],
  });
});

it('each reference that leads nowhere says why', () => {
  const names = [
    own('gone'),
    { ...deployments, name: 'homeless' },
    { group: '', resource: 'secrets', name: 'x' },
  ];
  expect(resolveConfigs(names, [DEPLOYMENT_CONFIGS], () => undefined).problems).toEqual([
    'The AddOnDeploymentConfig edge/gone does not exist',
    'The AddOnDeploymentConfig homeless needs a namespace',
    "secrets is not among this add-on's supported configs",
  ]);
});
