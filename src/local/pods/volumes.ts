import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, normalize } from 'node:path';
import type { Volume, VolumeProjection } from 'kubernetes-types/core/v1.js';
import type { Pod } from '../../kube/kinds.ts';
import { dataOf, fieldOf, type Data, type Inputs } from './inputs.ts';

const CURRENT = '..data';

/** What a volume other than an emptyDir holds, by path. */
export async function filesOf(volume: Volume, pod: Pod, inputs: Inputs): Promise<Data> {
  const { secret, configMap, downwardAPI, projected } = volume;
  const sources = projected?.sources ?? [
    { secret: secret && { ...secret, name: secret.secretName }, configMap, downwardAPI },
  ];
  const files = await Promise.all(sources.map((source) => project(source, pod, inputs)));
  return new Map(files.flat().map(([path, content]) => [normalize(path), content]));
}

export function sameFiles(left: Data, right: Data): boolean {
  return left.size === right.size && [...left].every(([path, content]) => right.get(path)?.equals(content));
}

/** Replaces a folder's files all at once, in the kubelet's layout: each entry is a link by way of `..data`. */
export async function swapFiles(folder: string, files: Data): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const before = await readdir(folder);
  const version = await mkdtemp(`${folder}/..version-`);
  for (const [path, content] of files) {
    await mkdir(dirname(join(version, path)), { recursive: true, mode: 0o700 });
    await writeFile(join(version, path), content, { mode: 0o600 });
  }
  await symlink(basename(version), `${version}.link`);
  await rename(`${version}.link`, join(folder, CURRENT));

  const entries = new Set([...files.keys()].map((path) => path.replace(/\/.*/s, '')));
  for (const entry of entries) {
    if (!before.includes(entry)) await symlink(join(CURRENT, entry), join(folder, entry));
  }
  for (const entry of before) {
    if (entry !== CURRENT && !entries.has(entry)) {
      await rm(join(folder, entry), { recursive: true, force: true });
    }
  }
}

async function project(source: VolumeProjection, pod: Pod, inputs: Inputs): Promise<[string, Buffer][]> {
  const { secret, configMap, downwardAPI, serviceAccountToken: request } = source;
  if (request) return [[request.path, Buffer.from(await inputs.token(request))]];
  const reference = secret ?? configMap;
  if (!reference) {
    const { items = [] } = downwardAPI ?? {};
    return items.map(({ path, fieldRef }) => [path, Buffer.from(fieldOf(pod, fieldRef?.fieldPath ?? ''))]);
  }
  const { items } = reference;
  const keys = items?.map(({ key }) => key);
  const data = await dataOf(inputs, secret ? 'Secret' : 'ConfigMap', reference, keys);
  if (!items) return [...data];
  return items.flatMap(({ key, path }) => {
    const content = data.get(key);
    return content ? [[path, content]] : [];
  });
}
