import { expect, test } from 'vitest';
import { configInSecret, toSecretData } from './secrets.ts';

function secretWith(cluster, user) {
  const kubeconfig = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1', ...cluster } }],
    users: [{ name: 'a', user }],
  };
  return {
    metadata: { namespace: 'team', name: 'edge' },
    data: toSecretData({ value: JSON.stringify(kubeconfig) }),
  };
}

test('a kubeconfig in a Secret may hold its credentials', () => {
  expect(configInSecret(secretWith({}, { token: 'secret' })).user.token).toBe('secret');
});

test.each([
  ['certificate-authority', { 'certificate-authority': 'ca.crt' }, {}],
  ['tokenFile', {}, { tokenFile: 'token' }],
  ['client-key', {}, { 'client-key': 'key' }],
  ['exec', {}, { exec: { apiVersion: 'v1', command: 'true' } }],
])('one with %s is refused by name', (field, cluster, user) => {
  expect(() => configInSecret(secretWith(cluster, user))).toThrow(`the Secret team/edge has ${field};`);
});
