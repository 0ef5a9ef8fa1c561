import { GATEWAY, POD_SUBNET, type Addresses } from './addresses.ts';
import { quote } from './command.ts';
import type { Hierarchy } from './hierarchies.ts';
import { BRIDGE } from './network.ts';

export interface BootPlan {
  name: string;
  /** The folder that becomes its root. */
  disk: string;
  addresses: Addresses;
  networkNamespace: string;
  hierarchies: Hierarchy[];
  /** The host's programs, by the names that they get on the machine's PATH. */
  programs: Record<string, string>;
  cniFolder: string;
}

/** Exists only once the machine has its own root and containerd answers. */
export const BOOTED_FILE = '/run/fleetkeel-machine/booted';
export const MACHINE_PATH = '/opt/machine/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

// The kubelet sets these for the whole host unless they have these values already, so it is shown that they do.
const KUBELET_SYSCTLS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

// There is no systemd. As kubeadm's unit for the kubelet does, this starts it once kubeadm has configured it.
const INIT = `
trap 'kill -TERM -1; sleep 2; exit' TERM
while :; do containerd; sleep 1; done &
until [ -S /run/containerd/containerd.sock ] && ctr version > /dev/null; do sleep 0.1; done
: > ${BOOTED_FILE}
while :; do
  until [ -s /var/lib/kubelet/config.yaml ] && [ -s /var/lib/kubelet/kubeadm-flags.env ]; do sleep 0.2; done
  . /var/lib/kubelet/kubeadm-flags.env
  kubelet --config=/var/lib/kubelet/config.yaml --config-dir=/etc/kubernetes/kubelet.conf.d \\
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \\
    $KUBELET_KUBEADM_ARGS
  sleep 1
done &
wait`;

/** Enters the machine's cgroups and new namespaces, and runs the boot script as process 1. It dies with this one. */
export function launchCommand(cgroups: string[], hierarchies: Hierarchy[], script: string): string[] {
  // On v2 a cgroup that holds processes cannot pass controllers down, so once it is the root they leave it.
  const leaves = cgroups
    .filter((_, index) => hierarchies[index]?.version === 2)
    .map((path) => `${path}/init`);
  const boot = [
    ...leaves.flatMap((leaf) => [`mkdir ${quote(leaf)}`, enter(leaf)]),
    `exec unshare --mount --uts --ipc --net --pid --fork --kill-child sh ${quote(script)}`,
  ];
  return [
    'sh',
    '-ec',
    [...cgroups.map(enter), 'exec unshare --cgroup sh -ec "$0"'].join('\n'),
    boot.join('\n'),
  ];
}

/** What a machine's first process runs, in new namespaces. Every mount is made there, and ends with them. */
export function bootScript(plan: BootPlan): string {
  return `set -eu
umask 022
echo ${quote(plan.name)} > /proc/sys/kernel/hostname
${connect(plan)}
mount -n --bind ${quote(plan.disk)} ${quote(plan.disk)}
cd ${quote(plan.disk)}
${lendPrograms(plan)}
${mountKernelFileSystems()}
${mountCgroups(plan.hierarchies)}
pivot_root . mnt
cd /
export PATH=${MACHINE_PATH}
hash -r
umount -n --lazy /mnt
mount -n --make-rshared /
exec env -i PATH="$PATH" HOME=/root sh -c ${quote(INIT)} init
`;
}

function enter(cgroup: string): string {
  return `echo $$ > ${quote(`${cgroup}/cgroup.procs`)}`;
}

function connect({ addresses, networkNamespace }: BootPlan): string {
  const outside = `nsenter --net=${quote(networkNamespace)}`;
  return `
# The kernel removes the link of an earlier boot in its own time.
${outside} ip link delete ${addresses.link} 2> /dev/null || :
ip link add eth0 address ${addresses.mac} type veth peer name ${addresses.link} netns ${quote(networkNamespace)}
${outside} ip link set ${addresses.link} master ${BRIDGE} up
ip address add ${addresses.ip}/24 dev eth0
ip link set lo up
ip link set eth0 up
ip route add default via ${GATEWAY}
echo 1 > /proc/sys/net/ipv4/ip_forward
nft 'table ip machine {
  chain pods {
    type nat hook postrouting priority 110
    ip saddr ${addresses.podSubnet} ip daddr != ${POD_SUBNET} masquerade
  }
}'`;
}

function lendPrograms({ programs, cniFolder }: BootPlan): string {
  const lent = Object.entries(programs).map(([name, path]) => `lend ${quote(path)} opt/machine/bin/${name}`);
  return `
lend() {
  if [ -d "$1" ]; then mkdir -p "$2"; else touch "$2"; fi
  mount -n --bind -o ro "$1" "$2"
}
# A link that was made on the machine would here lead into the host's files.
for path in dev proc sys run mnt root tmp usr var var/log var/tmp opt opt/machine opt/machine/bin opt/cni etc/ssl etc/pki; do
  if [ -L $path ]; then rm $path; fi
done
mkdir -p dev proc sys run mnt root tmp var/log var/tmp opt/machine/bin
chmod 755 . && chmod 1777 tmp var/tmp && ln -sfn /run var/run
# The host's /usr, with changes kept beside the disk. The paths are relative because options cannot be quoted.
mkdir -p usr ../usr-changes ../usr-work
mount -n -t overlay -o lowerdir=/usr,upperdir=../usr-changes,workdir=../usr-work,index=off overlay usr
for path in bin sbin lib lib64; do
  if [ -L /$path ]; then ln -sfn "$(readlink /$path)" $path; elif [ -d /$path ]; then lend /$path $path; fi
done
for path in alternatives ld.so.cache os-release protocols services ssl/certs pki/ca-trust pki/tls; do
  if [ -e /etc/$path ]; then lend /etc/$path etc/$path; fi
done
lend ${quote(cniFolder)} opt/cni/bin
${lent.join('\n')}`;
}

function mountKernelFileSystems(): string {
  const masks = Object.entries(KUBELET_SYSCTLS).map(([path, value]) => `mask ${path} ${value}`);
  return `
mount -n -t tmpfs -o mode=755 tmpfs run
mkdir run/fleetkeel-machine
mount -n -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/kmsg dev
mkdir dev/pts dev/shm
mount -n -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr
mount -n -t sysfs -o ro sysfs sys
mount -n -t proc proc proc
# Of the kernel's settings, only the network's are the machine's own.
mount -n --bind proc/sys/net proc/sys/net
mount -n --rbind proc/sys proc/sys
mount -n -o remount,bind,ro proc/sys
mask() {
  shown=$(mktemp -p run/fleetkeel-machine) && echo "$2" > "$shown"
  mount -n --bind "$shown" "proc/sys/$1"
}
${masks.join('\n')}`;
}

/** In the machine's cgroup namespace, each of these mounts has the machine's own cgroup as its root. */
function mountCgroups(hierarchies: Hierarchy[]): string {
  const root = 'sys/fs/cgroup';
  if (hierarchies.some(({ version }) => version === 2)) {
    return `
mount -n -t cgroup2 cgroup2 ${root}
for controller in $(cat ${root}/cgroup.controllers); do echo "+$controller" > ${root}/cgroup.subtree_control; done`;
  }
  const mounts = hierarchies.flatMap(({ controllers }) => {
    const folder = controllers.join(',').replace('name=', '');
    return [
      `mkdir ${quote(`${root}/${folder}`)}`,
      `mount -n -t cgroup -o ${quote(controllers.join(','))} cgroup ${quote(`${root}/${folder}`)}`,
      ...(controllers.length > 1 ? controllers.map((name) => `ln -s ${folder} ${root}/${name}`) : []),
    ];
  });
  return [`mount -n -t tmpfs -o mode=755 tmpfs ${root}`, ...mounts].join('\n');
}
