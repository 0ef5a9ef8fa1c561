import { posix } from 'node:path';
import { quote } from '../machines/command.ts';
import { KUBE_PROXY_SETTINGS } from '../machines/kubeadm.ts';
import type { Machine } from '../machines/machine.ts';
import type { CloudConfig, CloudFile } from './cloud-config.ts';

export const BOOTSTRAP_LOG = '/var/log/cloud-init-output.log';
export const SENTINEL = '/run/cluster-api/bootstrap-success.complete';

export type BootstrapState = 'absent' | 'running' | 'succeeded' | 'failed' | 'interrupted';

const FOLDER = '/var/lib/cloud';
const INIT_CONFIG = '/run/kubeadm/kubeadm.yaml';
const LIMIT_SECONDS = 900;

// The run belongs to the machine, so it outlives the provider. It holds a lock, which the kernel frees however the
// run ends: one that has started, left no result and holds no lock was cut short.
const ADVANCE = `
[ -e ${FOLDER}/script ] || { echo absent; exit; }
cd ${FOLDER}
exec 9> lock
flock --nonblock 9 || { echo running; exit; }
[ ! -e result ] || { cat result; exit; }
[ ! -e started ] || { echo interrupted; exit; }
: > started
(
  umask 022
  timeout --signal=KILL ${LIMIT_SECONDS} sh script 9>&-
  if [ -e ${SENTINEL} ]; then echo succeeded; else echo failed; fi > result.partial
  sync result.partial && mv result.partial result
) < /dev/null > ${BOOTSTRAP_LOG} 2>&1 &
echo running`;

/** Starts the machine's bootstrap, if it has been handed one that never ran, and says how far that is. */
export async function advanceBootstrap(machine: Machine, signal: AbortSignal): Promise<BootstrapState> {
  return (await machine.run('bootstrap', ['sh', '-c', ADVANCE], { signal })).trim() as BootstrapState;
}

export async function handOverBootstrap(
  machine: Machine,
  config: CloudConfig,
  signal: AbortSignal,
): Promise<void> {
  const input = bootstrapScript(withProxySettings(config), FOLDER);
  // The size shows whether all of it came, should the provider be killed meanwhile.
  const store = `install -d -m 700 ${FOLDER}; cd ${FOLDER}; cat > partial; [ "$(wc -c < partial)" = "$0" ]; mv partial script`;
  await machine.run('store the bootstrap data', ['sh', '-ec', store, String(Buffer.byteLength(input))], {
    input,
    signal,
  });
}

/** As cloud-init does, it stops at a file that cannot be written, and goes on after a command that fails. */
export function bootstrapScript({ files, commands }: CloudConfig, folder: string): string {
  const content = Buffer.from(commands.map((command) => `${command}\n`).join(''));
  const runcmd = { path: `${folder}/runcmd`, content, mode: 0o700, owner: '', append: false };
  return ['set -e', 'cd /', ...[...files, runcmd].flatMap(writing), `exec sh ${quote(runcmd.path)}\n`].join(
    '\n',
  );
}

/** With its defaults, kube-proxy would want iptables, and resize the host's connection table. */
export function withProxySettings(config: CloudConfig): CloudConfig {
  const parts = config.files.filter(({ path }) => path === INIT_CONFIG);
  const last = parts.at(-1);
  if (!last || parts.some(({ content }) => content.includes(KUBE_PROXY_SETTINGS.kind))) return config;
  const content = Buffer.from(`\n---\n${JSON.stringify(KUBE_PROXY_SETTINGS)}\n`);
  return { ...config, files: [...config.files, { ...last, content, append: true }] };
}

function writing({ path, content, mode, owner, append }: CloudFile): string[] {
  const absolute = posix.resolve('/', path);
  const target = quote(absolute);
  return [
    `mkdir -p ${quote(posix.dirname(absolute))}`,
    `(umask 077; base64 -d ${append ? '>>' : '>'} ${target}) <<'.'\n${content.toString('base64')}\n.`,
    // In this order, since a change of owner clears the set-user-ID bit.
    ...(owner ? [`chown -- ${quote(owner)} ${target}`] : []),
    `chmod ${mode.toString(8)} ${target}`,
  ];
}
