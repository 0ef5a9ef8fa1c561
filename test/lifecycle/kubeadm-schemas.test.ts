import { expect, test } from 'vitest';
import { KubeadmConfig, KubeadmConfigTemplate } from '../../src/api/kubeadm/config.ts';
import { KubeadmControlPlane } from '../../src/api/kubeadm/control-plane.ts';
import { admin, newLifecycleNamespace } from '../support/lifecycle.ts';
import { NewProvider } from '../support/stand-in-provider.ts';

const BASE = {
  version: 'v1.33.2',
  machineTemplate: { spec: { infrastructureRef: NewProvider.MachineTemplate.reference('small') } },
};
const external = { endpoints: ['https://127.0.0.1:2379'], caFile: '/a', certFile: '/b', keyFile: '/c' };
const EXTERNAL = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external } } } };

test('an even number of replicas needs external etcd, also through the scale subresource', async () => {
  const { create, at } = await newLifecycleNamespace();
  await expect(create(KubeadmControlPlane, 'a', { ...BASE, replicas: 2 })).rejects.toThrow('must be odd');
  await create(KubeadmControlPlane, 'b', { ...BASE, ...EXTERNAL, replicas: 2 });
  expect((await create(KubeadmControlPlane, 'a', BASE)).spec.replicas).toBe(1);
  await expect(
    admin.patch(KubeadmControlPlane, at('a'), { spec: { replicas: 4 } }, { subresource: 'scale' }),
  ).rejects.toThrow('must be odd');
});

test('a version moves on by one minor version, once the last upgrade is done', async () => {
  const { create, patch, patchStatus } = await newLifecycleNamespace();
  const change = (version) => patch(KubeadmControlPlane, 'a', { spec: { version } });
  await create(KubeadmControlPlane, 'a', BASE);
  await patchStatus(KubeadmControlPlane, 'a', { version: 'v1.33.2' });
  await expect(change('v1.35.0')).rejects.toThrow('skips a minor version');
  await expect(change('v1.32.9')).rejects.toThrow('cannot go back');
  await expect(change('v1.34')).rejects.toThrow('whole version');
  await change('v1.33.1');
  await change('1.34.0');
  await expect(change('v1.35.0')).rejects.toThrow('not upgraded yet');
  await patchStatus(KubeadmControlPlane, 'a', { version: 'v1.34.0' });
  await change('v1.35.0');
});

test('etcd cannot switch between local and external', async () => {
  const { create, patch } = await newLifecycleNamespace();
  await create(KubeadmControlPlane, 'a', BASE);
  await create(KubeadmControlPlane, 'b', { ...BASE, ...EXTERNAL });
  await expect(patch(KubeadmControlPlane, 'a', { spec: EXTERNAL })).rejects.toThrow('cannot switch');
  await expect(patch(KubeadmControlPlane, 'b', { spec: { kubeadmConfigSpec: null } })).rejects.toThrow(
    'cannot switch',
  );
});

test.each([
  [{ format: 'ignition' }, 'Ignition'],
  [{ ignition: { containerLinuxConfig: { strict: true } } }, 'Ignition'],
  [
    { files: [{ path: '/a', content: 'a', contentFrom: { secret: { name: 'a', key: 'a' } } }] },
    'contentFrom',
  ],
])('each kind refuses %j by name', async (spec, name) => {
  const { create } = await newLifecycleNamespace();
  await expect(create(KubeadmConfig, 'a', spec)).rejects.toThrow(name);
  await expect(create(KubeadmConfigTemplate, 'a', { template: { spec } })).rejects.toThrow(name);
  await expect(create(KubeadmControlPlane, 'a', { ...BASE, kubeadmConfigSpec: spec })).rejects.toThrow(name);
});
