import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderWith } from '../../../test/support/kube-cluster.ts';
import { loadConfig, stringifyYaml } from '../../kube/index.ts';
import { memberKubeconfig } from './kubeconfig.ts';

const proxy = { server: 'https://proxy.example.com:9092/', ca: 'the CA' };
const kubeconfigOf = (user) =>
  memberKubeconfig({
    member: 'edge',
    proxy,
    namespace: 'shop',
    fleet: { name: 'fleet', server: 'https://fleet', user },
  });

it.each([
  { token: 'abc' },
  { tokenFile: '/run/token' },
  { certificate: 'certificate', key: 'key' },
  { certificateFile: '/run/tls.crt', keyFile: '/run/tls.key' },
  {
    exec: {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'login',
      args: ['--now'],
      interactiveMode: 'Never',
    },
  },
  { token: 'abc', impersonate: { user: 'bob', groups: ['ops'] } },
])("a member's kubeconfig leads to the proxy, and keeps the credentials %j", (user) => {
  const path = join(folderWith({ config: stringifyYaml(kubeconfigOf(user)) }), 'config');
  expect(loadConfig({ path })).toMatchObject({
    name: 'fleet:edge',
    server: 'https://proxy.example.com:9092/edge',
    ca: 'the CA',
    namespace: 'shop',
    user,
  });
});

it('a context without credentials that the proxy takes is refused', () => {
  expect(() => kubeconfigOf({})).toThrow('The context fleet has no token or client certificate');
});
