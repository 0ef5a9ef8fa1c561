import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { codeOf, DetailedError, messageOf } from '../../kube/errors.ts';
import { writePrivateFile } from '../../kube/files.ts';
import { hashJson, stringifyJson } from '../../kube/json.ts';
import { parseManifests, type Manifest } from '../../kube/manifests.ts';
import { describeObject, type KubeObject, type UntypedObject } from '../../kube/object.ts';
import { z } from 'zod';
import { annotated, holderOf, released } from './holds.ts';
import { identityOf, isClass, isCluster, MOVE_ANNOTATIONS } from './keys.ts';
import { inParallel } from './parallel.ts';

// clusterctl's format: for each object a file of JSON called <Kind>_<namespace>_<name>.yaml, with Clusters and
// ClusterClasses paused.

const UNFINISHED = 'fleetkeel-move-unfinished';
// A file's name has at most 255 bytes, and a longer one while it is written.
const LONGEST_STEM = 180;
const PARTIAL = /\.[\da-f-]{36}\.partial$/;

const textMap = z.record(z.string(), z.string()).nullish();
/** What is read before the target has had its say. */
const Metadata = z.object({
  labels: textMap,
  annotations: textMap,
  ownerReferences: z
    .array(z.object({ apiVersion: z.string(), kind: z.string(), name: z.string() }))
    .nullish(),
});

/** Where clusterctl's name would be too long, unsafe, or the same for two groups' kinds, it ends in a hash. */
export function fileNames(objects: KubeObject[]): string[] {
  const stems = objects.map(({ kind, metadata }) => `${kind}_${metadata.namespace ?? ''}_${metadata.name}`);
  const counts = new Map<string, number>();
  for (const stem of stems) counts.set(stem, (counts.get(stem) ?? 0) + 1);
  return objects.map((object, index) => {
    const stem = stems[index] ?? '';
    const safe = stem.replace(/[^\w.-]/g, '-').slice(0, LONGEST_STEM);
    return safe === stem && counts.get(stem) === 1
      ? `${stem}.yaml`
      : `${safe}_${hashJson(identityOf(object))}.yaml`;
  });
}

/** Files of an earlier save that this one would not replace. Restored with it, they would bring back dead Machines. */
export async function staleFiles(
  folder: string,
  namespace: string,
  objects: KubeObject[],
): Promise<string[]> {
  const current = new Set(fileNames(objects));
  return (await namesIn(folder, []))
    .filter((name) => name.endsWith('.yaml') && name.split('_')[1] === namespace && !current.has(name))
    .map(
      (name) => `${join(folder, name)} is of an object that is not saved now; delete it, or use a new folder`,
    );
}

/** Until every file is whole, the folder holds a mark that keeps it from being restored. */
export async function writeFolder(
  folder: string,
  objects: UntypedObject[],
  hub: string,
  signal?: AbortSignal,
): Promise<void> {
  await writePrivateFile(
    join(folder, UNFINISHED),
    'This folder is incomplete. Run "fleetkeel move" again.\n',
  );
  for (const name of await namesIn(folder)) if (PARTIAL.test(name)) await rm(join(folder, name));
  const names = fileNames(objects);
  await inParallel(
    [...objects.entries()],
    ([index, object]) =>
      writePrivateFile(join(folder, names[index] ?? ''), `${stringifyJson(saved(object, hub))}\n`),
    signal,
  );
  await rm(join(folder, UNFINISHED));
}

/** The objects as they were before they were saved, and the ids of the hubs that they are known to come from. */
export async function readFolder(folder: string): Promise<{ objects: UntypedObject[]; hubs: Set<unknown> }> {
  const names = await namesIn(folder);
  if (names.includes(UNFINISHED)) {
    throw new Error(`${folder} is incomplete, because the move to it was cut short; run that again`);
  }
  const files = names
    .filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name))
    .map((name) => join(folder, name));
  const manifests = (await inParallel(files, async (file) => manifestsIn(file, await readFile(file)))).flat();
  if (manifests.length === 0) {
    throw new Error(`There are no objects in ${folder}; only .yaml, .yml and .json files are read`);
  }
  const seen = new Map<string, string>();
  for (const { object, source } of manifests) {
    const other = seen.get(identityOf(object));
    if (other) throw new Error(`${describeObject(object)} is in both ${other} and ${source}; remove one`);
    seen.set(identityOf(object), source);
  }
  return {
    objects: manifests.map(({ object }) => restored(object)),
    hubs: new Set(manifests.map(({ object }) => object.metadata.annotations?.[MOVE_ANNOTATIONS.savedFrom])),
  };
}

/** clusterctl ends the pause of these two kinds, and would leave any other hold in place. */
function saved(object: UntypedObject, hub: string): UntypedObject {
  const staysPaused = isCluster(object) || isClass(object);
  const content = holderOf(object) && !staysPaused ? released(object) : object;
  return annotated(content, {
    [MOVE_ANNOTATIONS.move]: null,
    [MOVE_ANNOTATIONS.savedFrom]: hub,
    // A shared class is not held, so it is paused or not as it was.
    ...(!holderOf(object) && { [MOVE_ANNOTATIONS.before]: staysPaused ? '{}' : null }),
  });
}

function restored(file: UntypedObject): UntypedObject {
  const object = annotated(file, { [MOVE_ANNOTATIONS.savedFrom]: null });
  if (object.metadata.annotations?.[MOVE_ANNOTATIONS.before]) return released(object);
  // It is clusterctl's, which saves only what was not paused.
  if (isCluster(object)) return released(object, { paused: null });
  return isClass(object) ? released(object, { annotations: { [ANNOTATIONS.paused]: null } }) : object;
}

function manifestsIn(file: string, bytes: Buffer): Manifest[] {
  const manifests = parseManifests(bytes, file);
  if (manifests.length === 0) throw new Error(`${file} is empty; put its object back, or delete it`);
  for (const { object, line } of manifests) {
    const issues = Metadata.safeParse(object.metadata).error?.issues ?? [];
    const details = issues.map(({ path, message }) => `metadata.${path.join('.')}: ${message}`);
    if (details.length > 0) throw new DetailedError(`${file}:${line}: the metadata is not valid:`, details);
    const fields = Object.entries(object.metadata).filter(([, value]) => value !== null);
    object.metadata = Object.fromEntries(fields) as KubeObject['metadata'];
  }
  return manifests;
}

async function namesIn(folder: string, ifMissing?: string[]): Promise<string[]> {
  try {
    return (await readdir(folder)).toSorted();
  } catch (cause) {
    if (ifMissing && codeOf(cause) === 'ENOENT') return ifMissing;
    const known = { ENOENT: 'there is no such folder', ENOTDIR: 'it is not a folder' }[codeOf(cause) ?? ''];
    throw new Error(`Cannot read ${folder}: ${known ?? messageOf(cause)}`, { cause });
  }
}
