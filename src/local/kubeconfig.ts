import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { ClusterConfig } from '../kube/config.ts';
import { writePrivateFile } from '../kube/files.ts';
import { valueAt } from '../kube/json.ts';
import { formatKubeconfig } from '../kube/write-kubeconfig.ts';
import { ManifestError, parseDocuments, stringifyYaml } from '../kube/yaml.ts';

/** Brings the sandbox's kubeconfig up to date, and keeps what kubectl put there: other entries, and chosen contexts. */
export async function updateKubeconfig(path: string, configs: Record<string, ClusterConfig>): Promise<void> {
  const ours = parse(formatKubeconfig(configs), path);
  const found = existsSync(path) ? parse(await readFile(path), path) : {};
  const merged = {
    ...ours,
    ...found,
    contexts: union(found, ours, 'contexts'),
    clusters: union(ours, found, 'clusters'),
    users: union(ours, found, 'users'),
  };
  await writePrivateFile(path, stringifyYaml(merged));
}

function parse(text: Uint8Array | string, path: string): object {
  try {
    return parseDocuments(text, path)[0]?.value ?? {};
  } catch (cause) {
    if (!(cause instanceof ManifestError)) throw cause;
    throw new Error(`${cause.message}. Correct that file, or delete it to have it written again`, { cause });
  }
}

/** Of two entries with one name, the first file's. */
function union(first: object, second: object, list: string): unknown[] {
  const entries = [first, second].flatMap((file): unknown => valueAt(file, list) ?? []);
  return entries.filter(
    (entry, index) =>
      entries.findIndex((other) => valueAt(other, 'name') === valueAt(entry, 'name')) === index,
  );
}
