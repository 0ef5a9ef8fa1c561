import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hashJson } from '../../kube/json.ts';
import { removeOnExit } from '../../testing/tether.ts';
import { writeImage, type Image } from '../image/archive.ts';
import { runCommand } from './command.ts';
import { containerdConfig } from './disk.ts';

// The only files in a store that containerd changes. Blobs and unpacked layers are written once.
const DATABASES = [
  'io.containerd.metadata.v1.bolt/meta.db',
  'io.containerd.snapshotter.v1.overlayfs/metadata.db',
];

const UNPACK = `
cd "$0"
mount -n -t tmpfs tmpfs /run
containerd --config config.toml --root "$0/store" &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
for archive in *.tar; do ctr --namespace k8s.io images import "$archive"; rm "$archive"; done
kill $! && wait
sync --file-system store`;

/** A containerd root with these images unpacked. It is made once, and kept in the cache for every later machine. */
export async function prepareStore(
  images: Image[],
  { cache, progress, signal }: { cache: string; progress: (message: string) => void; signal: AbortSignal },
): Promise<string> {
  const containerd = await runCommand('run containerd', ['containerd', '--version']);
  const key = hashJson({ containerd, images, sources: await Promise.all(sourcesOf(images).map(stampOf)) });
  const store = join(cache, `images-${key}`);
  if (existsSync(store)) return store;

  progress('Making images of Kubernetes and etcd; this happens once');
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, '.partial-'));
  const cancelRemoval = removeOnExit(scratch);
  try {
    for (const [index, image] of images.entries()) {
      await writeImage(join(scratch, `${index}.tar`), image, signal);
    }
    await writeFile(join(scratch, 'config.toml'), containerdConfig('', { cri: false }));
    // This containerd sees nothing of the host's, and dies with us however we end.
    const isolated = ['setpriv', '--pdeathsig=KILL', 'unshare', '--mount', '--net', '--pid', '--kill-child'];
    await runCommand('unpack the images', [...isolated, '--mount-proc', 'sh', '-ec', UNPACK, scratch], {
      signal,
    });
    await rename(join(scratch, 'store'), store).catch((error: unknown) => {
      // Another command made the same store meanwhile.
      if (!existsSync(store)) throw error;
    });
    return store;
  } finally {
    await rm(scratch, { recursive: true, force: true });
    cancelRemoval();
  }
}

/** Gives a machine a store of its own, if it has none. Hard links let machines share disk space and page cache. */
export async function cloneStore(store: string, target: string, signal: AbortSignal): Promise<void> {
  if (existsSync(target)) return;
  const partial = `${target}.partial`;
  async function copy(how: string): Promise<void> {
    await rm(partial, { recursive: true, force: true });
    const command = ['setpriv', '--pdeathsig=KILL', 'cp', '--archive', how, store, partial];
    await runCommand(`copy the images in ${store}`, command, { signal });
  }
  await mkdir(dirname(target), { recursive: true });
  // Links cannot cross file systems.
  await copy('--link').catch(() => copy('--reflink=auto'));
  for (const database of DATABASES) {
    await rm(join(partial, database));
    await copyFile(join(store, database), join(partial, database));
  }
  await rename(partial, target);
}

function sourcesOf(images: Image[]): string[] {
  const entries = images.flatMap(({ layers }) => layers.flatMap((layer) => Object.values(layer)));
  return entries.flatMap((entry) => ('copyOf' in entry ? [entry.copyOf] : []));
}

async function stampOf(path: string): Promise<number[]> {
  const { size, mtimeMs } = await stat(path);
  return [size, mtimeMs];
}
