import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { messageOf } from '../../kube/errors.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { writeImage, type Image } from '../image/archive.ts';
import { imageNamesIn } from '../image/contents.ts';
import type { Machine } from './machine.ts';

interface Entry {
  /** Rises with each archive, so that of two images with one name the later wins on every machine. */
  serial: number;
  names: string[];
  /** Of an image that was built here. */
  digest?: string;
}

const GZIP = Buffer.from([0x1f, 0x8b]);

/** The image archives that every machine of a sandbox loads, now or when it next boots. Changes need the lock. */
export class Archives {
  readonly #folder: string;
  readonly #incoming: string;

  constructor(home: string) {
    this.#folder = join(home, 'image-archives');
    this.#incoming = join(this.#folder, 'incoming', 'archive.tar');
  }

  /** Adds an image, unless it is there as it is. */
  async addImage(image: Image, signal: AbortSignal): Promise<void> {
    await this.#receiving(async () => {
      const { name, digest } = await writeImage(this.#incoming, image, signal);
      const isKnown = (await this.#entries()).some(
        (entry) => entry.digest === digest && entry.names[0] === name,
      );
      if (!isKnown) await this.#keep({ names: [name], digest });
    });
  }

  /** Adds a user's archive once one machine has accepted it, so that a bad one cannot fail later boots. */
  addFile(file: string, trial: Machine, signal: AbortSignal): Promise<string[]> {
    return this.#receiving(async () => {
      let names: string[];
      try {
        await copyUnzipped(file, this.#incoming, signal);
        names = await imageNamesIn(this.#incoming);
      } catch (cause) {
        signal.throwIfAborted();
        const advice =
          'Give an archive from "docker save NAME", "podman save NAME" or "fleetkeel image build"';
        throw new Error(`Cannot load ${file}: ${messageOf(cause)}. ${advice}`, { cause });
      }
      await this.loadOnto(trial, signal);
      await importArchive(trial, this.#incoming, file, signal);
      await writePrivateFile(progressFile(trial), String(await this.#keep({ names })));
      return names;
    });
  }

  /** Loads those that a running machine does not have yet. */
  async loadOnto(machine: Machine, signal: AbortSignal): Promise<void> {
    const loaded = existsSync(progressFile(machine))
      ? Number(await readFile(progressFile(machine), 'utf8'))
      : 0;
    for (const { serial, names } of (await this.#entries()).filter((entry) => entry.serial > loaded)) {
      await importArchive(machine, this.#fileOf(serial), names.join(', '), signal);
      await writePrivateFile(progressFile(machine), String(serial));
    }
  }

  async #receiving<T>(receive: () => Promise<T>): Promise<T> {
    const folder = join(this.#folder, 'incoming');
    await mkdir(folder, { recursive: true });
    try {
      return await receive();
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Keeps the incoming archive, and drops those whose every name it takes over. */
  async #keep(entry: Omit<Entry, 'serial'>): Promise<number> {
    const entries = await this.#entries();
    const serial = (entries.at(-1)?.serial ?? 0) + 1;
    const replaced = entries.filter(({ names }) => names.every((name) => entry.names.includes(name)));
    const kept = [...entries.filter((other) => !replaced.includes(other)), { serial, ...entry }];
    await rename(this.#incoming, this.#fileOf(serial));
    await writePrivateFile(join(this.#folder, 'index.json'), JSON.stringify(kept));
    for (const old of replaced) await rm(this.#fileOf(old.serial), { force: true });
    return serial;
  }

  async #entries(): Promise<Entry[]> {
    const index = join(this.#folder, 'index.json');
    return existsSync(index) ? (JSON.parse(await readFile(index, 'utf8')) as Entry[]) : [];
  }

  #fileOf(serial: number): string {
    return join(this.#folder, `${serial}.tar`);
  }
}

function progressFile(machine: Machine): string {
  return join(machine.folder, 'loaded-archives');
}

/** Only containerd unpacks an archive, inside the machine, from where no file of the host's can be changed. */
export async function importArchive(
  machine: Machine,
  file: string,
  label: string,
  signal: AbortSignal,
): Promise<void> {
  const command = ['ctr', '--namespace=k8s.io', 'images', 'import', '-'];
  await machine.run(`load ${label}`, command, { input: { file }, signal });
}

/** containerd 1.6 takes no compressed archive. */
async function copyUnzipped(source: string, target: string, signal: AbortSignal): Promise<void> {
  const file = await open(source);
  const { buffer } = await file.read({ buffer: Buffer.alloc(GZIP.length) }).finally(() => file.close());
  const steps = buffer.equals(GZIP) ? [createGunzip()] : [];
  await pipeline([createReadStream(source), ...steps, createWriteStream(target)], { signal });
}
