import { expect, it } from 'vitest';
import { customise, mergeConfigs } from './customise.ts';

const OWN_RESOURCES = { requests: { cpu: '20m' } };
function podWith(settings, image = 'registry.example.com/team/agent:1') {
  const containers = [
    { name: 'main', image, env: [{ name: 'OWN', value: 'own' }], resources: OWN_RESOURCES },
  ];
  const manifest = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'agent' } };
  return customise({ ...manifest, spec: { template: { spec: { containers } } } }, settings).spec.template;
}
const containerWith = (...args) => podWith(...args).spec.containers[0];

it('node placement is given to pods as it is, with nothing added', () => {
  const nodePlacement = {
    nodeSelector: { os: 'linux' },
    tolerations: [{ key: 'infra', operator: 'Exists' }],
  };
  expect(podWith({ nodePlacement }).spec).toEqual({ ...nodePlacement, containers: [containerWith({})] });
});

it.each([
  [[{ source: 'registry.example.com', mirror: 'near' }], 'near/team/agent:1'],
  [[{ source: 'registry.example.com/team/', mirror: 'near/' }], 'near/agent:1'],
  [[{ source: 'registry.example.com/team/agent', mirror: 'near/other' }], 'near/other:1'],
  [[{ source: 'registry.example.com/te', mirror: 'near' }], 'registry.example.com/team/agent:1'],
  [[{ mirror: 'near/all' }], 'near/all/agent:1'],
  [[{ mirror: 'first' }, { mirror: 'last' }, { source: 'other', mirror: 'unused' }], 'last/agent:1'],
])('the registries %j give %s', (registries, image) => {
  expect(containerWith({ registries }).image).toBe(image);
});

it('variables and proxy settings become the environment, as text', () => {
  const customizedVariables = [{ name: 'OWN', value: 'costs $(HOME)' }, { name: 'EMPTY' }];
  const proxyConfig = { httpsProxy: 'http://proxy:3128', noProxy: '.internal' };
  expect(containerWith({ customizedVariables, proxyConfig }).env).toEqual([
    { name: 'OWN', value: 'costs $$(HOME)' },
    { name: 'EMPTY', value: '' },
    { name: 'HTTPS_PROXY', value: 'http://proxy:3128' },
    { name: 'NO_PROXY', value: '.internal,$(KUBERNETES_SERVICE_HOST)' },
  ]);
});

it("a proxy's CAs are mounted where the container is told to find them", () => {
  const { metadata, spec } = podWith({ proxyConfig: { caBundle: btoa('the CAs') } });
  const [{ env, volumeMounts }] = spec.containers;
  const [{ path, fieldRef }] = spec.volumes.find(({ name }) => name === volumeMounts[0].name).downwardAPI
    .items;
  expect(env.at(-1)).toEqual({ name: 'NODE_EXTRA_CA_CERTS', value: `${volumeMounts[0].mountPath}/${path}` });
  expect(metadata.annotations[fieldRef.fieldPath.split("'")[1]]).toBe('the CAs');
});

it.each([
  [['*:*:*', 'deployments:agent:main', 'deployments:other:*'], { limits: { cpu: '2' } }],
  [['deployments:agent:main', '*:*:*'], { limits: { cpu: '2' } }],
  [['daemonsets:*:*'], OWN_RESOURCES],
])('of the resources for %j, the last that match count', (ids, expected) => {
  const resourceRequirements = ids.map((containerID, index) => ({
    containerID,
    resources: { limits: { cpu: index + 1 } },
  }));
  expect(containerWith({ resourceRequirements }).resources).toEqual(expected);
});

it('a later config wins, but one that names no namespace does not undo one that does', () => {
  const specs = [
    {
      agentInstallNamespace: 'chosen',
      nodePlacement: { nodeSelector: { a: '1' } },
      registries: [{ mirror: 'a' }],
    },
    { agentInstallNamespace: '', nodePlacement: { nodeSelector: { b: '2' } }, registries: [{ mirror: 'b' }] },
  ];
  const { agentInstallNamespace, nodePlacement, registries } = mergeConfigs(specs.map((spec) => ({ spec })));
  expect([agentInstallNamespace, nodePlacement, registries]).toEqual([
    'chosen',
    { nodeSelector: { b: '2' } },
    [{ mirror: 'a' }, { mirror: 'b' }],
  ]);
});
