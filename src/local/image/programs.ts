import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../kube/errors.ts';
import type { Layer } from './layer.ts';

export const PROGRAM_FOLDER = '/usr/local/bin';
export const LIBRARY_FOLDER = '/usr/local/lib';

// glibc before 2.34 opens these by name when it first resolves a host, so no program lists them.
const RESOLVER_LIBRARIES = ['libnss_dns.so.2', 'libnss_files.so.2', 'libresolv.so.2'];
const ELF_64_LITTLE_ENDIAN = Buffer.from([0x7f, 0x45, 0x4c, 0x46, 2, 1]);
const PT_INTERP = 3;

/** Programs of this host, by the names that they get on the image's PATH, with their loader and libraries. */
export async function programLayer(programs: Record<string, string>): Promise<Layer> {
  const layer: Layer = {};
  for (const [name, program] of Object.entries(programs)) {
    layer[`${PROGRAM_FOLDER}/${name}`] = { copyOf: program };
    const loader = await loaderOf(program);
    if (loader === undefined) continue;
    layer[loader] = { copyOf: loader };
    for (const [library, path] of await librariesOf(program)) {
      layer[`${LIBRARY_FOLDER}/${library}`] = { copyOf: path };
    }
  }
  return layer;
}

/** See elf(5). ldd cannot tell: it calls a position-independent Go program static, though that needs a loader. */
async function loaderOf(program: string): Promise<string | undefined> {
  const file = await open(program);
  const read = async (position: number | bigint, length: number | bigint): Promise<Buffer> =>
    (await file.read({ buffer: Buffer.alloc(Number(length)), position: Number(position) })).buffer;
  try {
    const header = await read(0, 64);
    if (!header.subarray(0, ELF_64_LITTLE_ENDIAN.length).equals(ELF_64_LITTLE_ENDIAN)) {
      throw new Error(`${program} is not a 64-bit Linux program, so it cannot go into an image`);
    }
    const [table, size, count] = [
      header.readBigUInt64LE(32),
      header.readUInt16LE(54),
      header.readUInt16LE(56),
    ];
    for (let index = 0; index < count; index++) {
      const segment = await read(Number(table) + index * size, size);
      if (segment.readUInt32LE(0) !== PT_INTERP) continue;
      return (await read(segment.readBigUInt64LE(8), segment.readBigUInt64LE(32) - 1n)).toString();
    }
    return undefined;
  } finally {
    await file.close();
  }
}

async function librariesOf(program: string): Promise<Map<string, string>> {
  const { stdout } = await promisify(execFile)('ldd', [program], { timeout: 30_000 }).catch(
    (cause: unknown) => {
      throw new Error(`Cannot list the libraries of ${program} with ldd: ${messageOf(cause)}`, { cause });
    },
  );
  const libraries = new Map<string, string>();
  for (const [, name = '', path = ''] of stdout.matchAll(/^\s*(\S+) => (.+?)(?: \(0x[\da-f]+\))?$/gm)) {
    if (path === 'not found') throw new Error(`${program} needs the library ${name}; install it`);
    libraries.set(basename(name), path);
  }
  const libc = libraries.get('libc.so.6');
  const resolvers = libc ? RESOLVER_LIBRARIES.map((name) => join(dirname(libc), name)) : [];
  for (const path of resolvers.filter((file) => existsSync(file))) libraries.set(basename(path), path);
  return libraries;
}
