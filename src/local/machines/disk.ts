import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GATEWAY, type Addresses } from './addresses.ts';

// Without CAP_SYS_RESOURCE, as in most CI containers, no process may lower its OOM score, and runc fails if asked to.
// The unused snapshotters are off because they load kernel modules, and AppArmor because its profiles are the host's.
export function containerdConfig(pauseImage: string, { cri }: { cri: boolean }): string {
  const unused = ['aufs', 'btrfs', 'devmapper', 'zfs'].map((name) => `io.containerd.snapshotter.v1.${name}`);
  const disabled = [
    ...unused,
    'io.containerd.internal.v1.opt',
    ...(cri ? [] : ['io.containerd.grpc.v1.cri']),
  ];
  return `version = 2
disabled_plugins = ${JSON.stringify(disabled)}

[debug]
level = "warn"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${pauseImage}"
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
conf_dir = "/etc/cni/net.d"
`;
}

export const KUBELET_CONFIG_TYPE = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
};

/** These win over whatever kubeadm is told, because the kubelet cannot run on a machine without them. */
const KUBELET_SETTINGS = {
  ...KUBELET_CONFIG_TYPE,
  cgroupDriver: 'cgroupfs',
  failCgroupV1: false,
  failSwapOn: false,
  oomScoreAdj: 0,
  clusterDNS: [GATEWAY],
  resolvConf: '/etc/resolv.conf',
  // The disk is the host's, and an image that was collected could not be pulled again.
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
};

/** Writes what a machine has in place of the host's /etc. */
export async function writeSystemFiles(
  disk: string,
  { name, addresses, pauseImage }: { name: string; addresses: Addresses; pauseImage: string },
  more: Record<string, string> = {},
): Promise<void> {
  const ipam = {
    type: 'host-local',
    // On a file system that a restart empties, as it ends every pod.
    dataDir: '/run/cni-ipam',
    ranges: [[{ subnet: addresses.podSubnet }]],
    routes: [{ dst: '0.0.0.0/0' }],
  };
  const files = {
    'etc/hostname': `${name}\n`,
    'etc/hosts': `127.0.0.1 localhost\n${addresses.ip} ${name}\n`,
    'etc/resolv.conf': `nameserver ${GATEWAY}\n`,
    'etc/nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
    'etc/passwd': 'root:x:0:0::/root:/bin/sh\n',
    'etc/group': 'root:x:0:\n',
    'etc/machine-id': `${createHash('sha256').update(disk).digest('hex').slice(0, 32)}\n`,
    'etc/containerd/config.toml': containerdConfig(pauseImage, { cri: true }),
    'etc/cni/net.d/10-machine.conflist': JSON.stringify({
      cniVersion: '0.4.0',
      name: 'machine',
      plugins: [{ type: 'ptp', ipam }],
    }),
    'etc/kubernetes/kubelet.conf.d/10-machine.conf': JSON.stringify(KUBELET_SETTINGS),
  };
  for (const [path, text] of Object.entries({ ...files, ...more })) await writeWithin(disk, path, text);
}

/** A link that was made on the machine would here lead into the host's files, so it is replaced and not followed. */
async function writeWithin(disk: string, path: string, text: string): Promise<void> {
  let place = disk;
  for (const step of path.split('/')) {
    await mkdir(place, { recursive: true });
    place = join(place, step);
    if (lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) await rm(place);
  }
  await writeFile(place, text);
}
