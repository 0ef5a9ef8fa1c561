import type { Client } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/object.ts';
import { NON_ROOT_ID } from '../image/fleetkeel-image.ts';
import type { Machine } from './machine.ts';

const CLASS = 'local';
const VOLUMES = ['volume1', 'volume2', 'volume3'];

/** A default StorageClass, and enough volumes on the machine's disk for the fleet API's etcd. */
export async function supplyVolumes(machine: Machine, client: Client): Promise<void> {
  // The kubelet does not apply a pod's fsGroup to a hostPath volume.
  const owner = [`--owner=${NON_ROOT_ID}`, `--group=${NON_ROOT_ID}`, '--mode=770'];
  await machine.run('make volumes', ['install', '--directory', ...owner, ...VOLUMES.map(pathOf)]);
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: CLASS, annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'kubernetes.io/no-provisioner',
    reclaimPolicy: 'Retain',
  };
  const volumes = VOLUMES.map((name) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      storageClassName: CLASS,
      capacity: { storage: '8Gi' },
      accessModes: ['ReadWriteOnce'],
      persistentVolumeReclaimPolicy: 'Retain',
      hostPath: { path: pathOf(name), type: 'Directory' },
    },
  }));
  for (const object of [storageClass, ...volumes]) {
    if (!(await client.find<KubeObject>(object, object.metadata))) await client.create(object);
  }
}

function pathOf(volume: string): string {
  return `/var/lib/volumes/${volume}`;
}
