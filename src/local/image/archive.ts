import { createHash, randomUUID } from 'node:crypto';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { BLOCK, END_OF_TAR, packLayer, tarFile, tarHeader, type Layer } from './layer.ts';
import { LIBRARY_FOLDER, PROGRAM_FOLDER } from './programs.ts';
import { parseImageName } from './reference.ts';

export interface Image {
  name: string;
  /** The lowest first. */
  layers: Layer[];
  entrypoint?: string[];
  command?: string[];
  /** Such as `65532:65532`. By default root. */
  user?: string;
  env?: Record<string, string>;
  workingDirectory?: string;
  labels?: Record<string, string>;
}

/** An image's full name, and the digest of its manifest. */
export interface WrittenImage {
  name: string;
  digest: string;
}

interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

const OCI = 'application/vnd.oci.image';
const PLATFORM = { architecture: process.arch === 'x64' ? 'amd64' : process.arch, os: 'linux' };
const BATCH = 1024 * 1024;

/**
 * Writes an OCI image layout as a tar file, with the `manifest.json` that `docker load` reads. The same image gives
 * the same bytes, and the file appears whole or not at all. Layers are not compressed: a push does that.
 */
export async function writeImage(file: string, image: Image, signal?: AbortSignal): Promise<WrittenImage> {
  const { name, tag } = parseImageName(image.name);
  const partial = `${file}.${randomUUID()}.partial`;
  const output = await open(partial, 'wx');
  try {
    const layers: Descriptor[] = [];
    for (const layer of image.layers) layers.push(await appendLayer(output, layer, signal));
    const config = await appendJson(output, 'config', configOf(image, layers));
    const manifest = await appendJson(output, 'manifest', {
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config,
      layers,
    });
    const annotations = { 'io.containerd.image.name': name, 'org.opencontainers.image.ref.name': tag };
    const indexes = {
      'oci-layout': { imageLayoutVersion: '1.0.0' },
      'index.json': {
        schemaVersion: 2,
        mediaType: `${OCI}.index.v1+json`,
        manifests: [{ ...manifest, platform: PLATFORM, annotations }],
      },
      'manifest.json': [{ Config: pathOf(config), RepoTags: [name], Layers: layers.map(pathOf) }],
    };
    for (const [path, value] of Object.entries(indexes)) {
      await output.writeFile(tarFile(path, Buffer.from(JSON.stringify(value))));
    }
    await output.writeFile(END_OF_TAR);
    await output.datasync();
    await rename(partial, file);
    return { name, digest: manifest.digest };
  } finally {
    await output.close();
    await rm(partial, { force: true });
  }
}

function configOf(image: Image, layers: Descriptor[]): object {
  const env = { PATH: `${PROGRAM_FOLDER}:/usr/bin:/bin`, LD_LIBRARY_PATH: LIBRARY_FOLDER, ...image.env };
  return {
    ...PLATFORM,
    config: {
      User: image.user,
      Env: Object.entries(env).map(([variable, value]) => `${variable}=${value}`),
      Entrypoint: image.entrypoint,
      Cmd: image.command,
      WorkingDir: image.workingDirectory,
      Labels: image.labels,
    },
    rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) },
  };
}

/** A blob is named by its digest, so its header is filled in once the content has streamed past. */
async function appendLayer(output: FileHandle, layer: Layer, signal?: AbortSignal): Promise<Descriptor> {
  const { size: start } = await output.stat();
  const hash = createHash('sha256');
  let batch: Buffer[] = [Buffer.alloc(BLOCK)];
  let [size, written] = [0, 0];
  for await (const chunk of packLayer(layer)) {
    signal?.throwIfAborted();
    hash.update(chunk);
    batch.push(chunk);
    size += chunk.length;
    if (size - written < BATCH) continue;
    await output.writeFile(Buffer.concat(batch));
    [batch, written] = [[], size];
  }
  await output.writeFile(Buffer.concat(batch));
  const descriptor = { mediaType: `${OCI}.layer.v1.tar`, digest: `sha256:${hash.digest('hex')}`, size };
  const header = tarHeader({ path: pathOf(descriptor), size });
  if (header.length > BLOCK) throw new Error('A layer can hold at most 8 GiB; split it');
  await output.write(header, 0, BLOCK, start);
  return descriptor;
}

async function appendJson(output: FileHandle, type: string, value: object): Promise<Descriptor> {
  const content = Buffer.from(JSON.stringify(value));
  const digest = `sha256:${createHash('sha256').update(content).digest('hex')}`;
  const descriptor = { mediaType: `${OCI}.${type}.v1+json`, digest, size: content.length };
  await output.writeFile(tarFile(pathOf(descriptor), content));
  return descriptor;
}

function pathOf({ digest }: Descriptor): string {
  return `blobs/${digest.replace(':', '/')}`;
}
