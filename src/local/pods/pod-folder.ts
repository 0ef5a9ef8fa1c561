import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ClusterConfig } from '../../kube/config.ts';
import type { Pod } from '../../kube/kinds.ts';
import type { Data, Inputs } from './inputs.ts';
import { invocationOf, moveMounts, type Invocation } from './invocation.ts';
import { loopbackAddressOf } from './names.ts';
import { ownContainerOf } from './own-pods.ts';
import { mountedVolumesOf } from './unsupported.ts';
import { filesOf, sameFiles, swapFiles } from './volumes.ts';

// The folder as its process names it, which is short enough for a Unix socket however deep the sandbox lies.
const FROM_INSIDE = '/proc/self/cwd';
const TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
// The last is for a Node that does not find its libraries without it.
const FROM_THE_HOST = ['PATH', 'LANG', 'TZ', 'LD_LIBRARY_PATH'];

/** How a pod reaches its cluster. */
export interface Access extends Pick<ClusterConfig, 'name' | 'server' | 'ca'> {
  egressSocket: string;
}

/** A pod's private folder, in which its process runs. */
export class PodFolder {
  readonly path: string;
  readonly #inputs: Inputs;
  readonly #written = new Map<string, Data>();

  constructor(path: string, inputs: Inputs) {
    this.path = path;
    this.#inputs = inputs;
  }

  /** Writes the volumes that have changed. One that fails keeps what it had, and does not hold up the others. */
  async mount(pod: Pod): Promise<void> {
    const results = await Promise.allSettled(
      mountedVolumesOf(pod).map(async (volume) => {
        const folder = join(this.path, 'volumes', volume.name);
        const files = await filesOf(volume, pod, this.#inputs);
        const before = this.#written.get(volume.name);
        if (before && sameFiles(before, files)) return;
        if (volume.emptyDir) await makeEmptyDir(folder, volume.name, pod);
        else await swapFiles(folder, files);
        this.#written.set(volume.name, files);
      }),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  /** Makes the rest of what a process finds here, and gives its arguments and its whole environment. */
  async prepare(pod: Pod, access: Access): Promise<Invocation> {
    const { args, env } = await invocationOf(pod, this.#inputs, join(FROM_INSIDE, 'volumes'));
    const at = (entry: string): string => join(this.path, entry);
    // A container starts on a fresh file system.
    for (const entry of ['home', 'egress']) await rm(at(entry), { recursive: true, force: true });
    await mkdir(at('home'), { recursive: true, mode: 0o700 });
    await symlink(access.egressSocket, at('egress'));
    const tokenFile = moveMounts(TOKEN, ownContainerOf(pod).volumeMounts ?? [], at('volumes'));
    if (tokenFile !== TOKEN) {
      await writeFile(at('kubeconfig'), kubeconfigOf(pod, access, tokenFile), { mode: 0o600 });
    }
    const inherited = Object.entries(process.env).filter(([name]) => FROM_THE_HOST.includes(name));
    return {
      args,
      env: {
        ...(Object.fromEntries(inherited) as Record<string, string>),
        NODE_ENV: 'production',
        HOSTNAME: pod.spec?.hostname ?? pod.metadata.name,
        HOME: at('home'),
        TMPDIR: at('home'),
        // Also if there is no such file, so that no other is looked for.
        KUBECONFIG: at('kubeconfig'),
        ...env,
        FLEETKEEL_BIND_ADDRESS: loopbackAddressOf(pod),
        FLEETKEEL_EGRESS_SOCKET: join(FROM_INSIDE, 'egress'),
      },
    };
  }
}

async function makeEmptyDir(folder: string, volume: string, pod: Pod): Promise<void> {
  for (const { name, subPath = '' } of ownContainerOf(pod).volumeMounts ?? []) {
    if (name === volume) await mkdir(join(folder, subPath), { recursive: true, mode: 0o700 });
  }
}

function kubeconfigOf({ metadata }: Pod, { name, server, ca = '' }: Access, tokenFile: string): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: metadata.namespace } }],
    clusters: [
      { name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } },
    ],
    users: [{ name, user: { tokenFile } }],
  });
}
