import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { onAbort } from '../kube/clock.ts';
import { messageOf } from '../kube/errors.ts';
import { RELEASED_ETCD_VERSION, type BinaryName, type Wanted } from './versions.ts';

const KUBERNETES_RELEASES = 'https://dl.k8s.io/release';
const ETCD_RELEASES = 'https://github.com/etcd-io/etcd/releases/download';
const SILENCE_LIMIT_MS = 30_000;
const SIZE_LIMIT = 512 * 1024 * 1024;

/** Downloads from the Kubernetes and etcd projects, or from mirrors with the same layout, and checks each file. */
export async function downloadReleases(folder: string, wanted: Wanted): Promise<Map<BinaryName, string>> {
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const paths = new Map<BinaryName, string>();
  for (const name of wanted.names) {
    if (name === 'etcd') await downloadEtcd(folder, architecture, wanted);
    else {
      const mirror = wanted.env.FLEETKEEL_KUBERNETES_MIRROR || KUBERNETES_RELEASES;
      const url = `${mirror.replace(/\/$/, '')}/v${wanted.version}/bin/linux/${architecture}/${name}`;
      await downloadChecked(url, `${url}.sha256`, folder, wanted);
    }
    paths.set(name, join(folder, name));
  }
  return paths;
}

async function downloadEtcd(folder: string, architecture: string, wanted: Wanted): Promise<void> {
  const mirror = wanted.env.FLEETKEEL_ETCD_MIRROR || ETCD_RELEASES;
  const release = `${mirror.replace(/\/$/, '')}/v${RELEASED_ETCD_VERSION}`;
  const name = `etcd-v${RELEASED_ETCD_VERSION}-linux-${architecture}`;
  const file = await downloadChecked(`${release}/${name}.tar.gz`, `${release}/SHA256SUMS`, folder, wanted);
  const { extract } = await import('tar');
  let found = false;
  const filter = (path: string): boolean => path === `${name}/etcd`;
  await extract({
    file,
    cwd: folder,
    strip: 1,
    strict: true,
    preserveOwner: false,
    filter,
    onReadEntry: () => (found = true),
  });
  if (!found) throw new Error(`${name}.tar.gz holds no etcd`);
}

async function downloadChecked(
  url: string,
  checksumsUrl: string,
  folder: string,
  wanted: Wanted,
): Promise<string> {
  const name = basename(url);
  const checksums = join(folder, `${name}.checksums`);
  await download(checksumsUrl, checksums, { ...wanted, progress: () => {} });
  // A file of one checksum may leave the name out.
  const lines = (await readFile(checksums, 'utf8')).split('\n').map((line) => line.trim().split(/\s+\*?/));
  const [published] =
    lines.find(([sum = '', file = name]) => /^[\da-f]{64}$/.test(sum) && file === name) ?? [];
  if (!published) throw new Error(`${checksumsUrl} has no checksum for ${name}`);

  wanted.progress(`Downloading ${url}`);
  const path = join(folder, name);
  if ((await download(url, path, wanted)) === published) return path;
  throw new Error(
    `the download of ${url} is damaged (it does not match its published checksum) and was discarded`,
  );
}

/** Gives the SHA-256 of what it wrote. */
async function download(url: string, path: string, { progress, signal }: Wanted): Promise<string> {
  const stop = new AbortController();
  const unlink = onAbort(signal, () => stop.abort());
  const silence = setTimeout(
    () => stop.abort(new Error(`nothing came for ${SILENCE_LIMIT_MS / 1000} s`)),
    SILENCE_LIMIT_MS,
  );
  const hash = createHash('sha256');
  try {
    const { status, headers, body } = await fetch(url, { signal: stop.signal });
    if (status !== 200 || !body) throw new Error(`HTTP ${status}`);
    const total = Number(headers.get('content-length'));
    let received = 0;
    const quarter = (): number => Math.min(4, Math.floor((received / total) * 4));
    async function* observe(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      for await (const chunk of chunks) {
        const before = quarter();
        received += chunk.length;
        if (received > SIZE_LIMIT) throw new Error('it is larger than 512 MiB');
        if (total > 0 && quarter() > before) {
          progress(`  ${quarter() * 25}% of ${Math.ceil(total / 2 ** 20)} MiB`);
        }
        silence.refresh();
        hash.update(chunk);
        yield chunk;
      }
    }
    await pipeline(observe(body), createWriteStream(path, { mode: 0o755 }));
    return hash.digest('hex');
  } catch (cause) {
    // fetch says only "fetch failed", and keeps the reason as its cause.
    const reason = cause instanceof TypeError ? (cause.cause ?? cause) : cause;
    throw new Error(`cannot download ${url} (${messageOf(reason)})`, { cause });
  } finally {
    clearTimeout(silence);
    unlink();
    stop.abort();
  }
}
