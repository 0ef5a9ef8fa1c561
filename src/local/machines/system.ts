import { cacheFolder, findBinaries } from '../../testing/binaries.ts';
import { etcdVersionOf } from '../etcd-version.ts';
import type { Image } from '../image/archive.ts';
import { programLayer } from '../image/programs.ts';
import { runCommand } from './command.ts';
import type { Host } from './needs.ts';
import { prepareStore } from './store.ts';

/** The images are made here, under the names that kubeadm asks for by default. */
export const KUBE_IMAGE_REPOSITORY = 'registry.k8s.io';

const SERVERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

/** What a machine of one Kubernetes version comes with, as a cloud's machine image would. */
export interface System {
  kubernetesVersion: string;
  etcdVersion: string;
  programs: Record<string, string>;
  cniFolder: string;
  images: { pause: string; etcd: string };
  /** For machines of another version in the same cluster. */
  proxyImage: Image;
  /** The folder in which those and Kubernetes' own images lie unpacked. */
  store: string;
}

export async function prepareSystem(
  host: Host,
  options: {
    version: string;
    env?: NodeJS.ProcessEnv;
    progress: (message: string) => void;
    signal: AbortSignal;
  },
): Promise<System> {
  const binaries = await findBinaries([...SERVERS, 'kube-proxy', 'kubeadm', 'kubelet'], options);
  const { kubeadm, kubelet } = binaries;
  // The same for every version, since the members of one etcd cluster may be of two.
  const { etcd } = await findBinaries(['etcd'], { ...options, version: undefined, env: process.env });
  const { containerd, ctr, runc, ip, nft, sleep } = host.programs;
  // An assets folder may hold another version than the one that was asked for.
  const tag = (await runCommand('run kubeadm', [kubeadm, 'version', '--output=short'])).trim();
  const etcdVersion = await etcdVersionOf(etcd);
  const images = { pause: 'localhost/pause:1', etcd: `${KUBE_IMAGE_REPOSITORY}/etcd:${etcdVersion}` };

  const proxyImage = await imageOf(`${KUBE_IMAGE_REPOSITORY}/kube-proxy:${tag}`, {
    'kube-proxy': binaries['kube-proxy'],
    nft,
  });
  const all = await Promise.all([
    imageOf(images.pause, { sleep }, { entrypoint: ['sleep', 'infinity'], user: '65535:65535' }),
    imageOf(images.etcd, { etcd }),
    Promise.resolve(proxyImage),
    ...SERVERS.map((name) => imageOf(`${KUBE_IMAGE_REPOSITORY}/${name}:${tag}`, { [name]: binaries[name] })),
  ]);
  const shim = 'containerd-shim-runc-v2';
  return {
    kubernetesVersion: tag.replace(/^v/, ''),
    etcdVersion,
    programs: { containerd, [shim]: host.programs[shim], ctr, runc, ip, nft, kubeadm, kubelet },
    cniFolder: host.cniFolder,
    images,
    proxyImage,
    store: await prepareStore(all, { ...options, cache: cacheFolder(options.version) }),
  };
}

async function imageOf(
  name: string,
  programs: Record<string, string>,
  more?: Partial<Image>,
): Promise<Image> {
  return { name, layers: [{ ...(await programLayer(programs)), '/tmp': { folderMode: 0o1777 } }], ...more };
}
