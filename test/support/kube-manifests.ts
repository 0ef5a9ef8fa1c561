import { join } from 'node:path';
import { parseJson, parseManifests } from '../../src/kube/index.ts';
import { folderWith, kubectl } from './kube-cluster.ts';

export const readByUs = (content) => parseManifests(content, 'app.yaml').map(({ object }) => object);

/** The objects that kubectl finds in a file, with no server involved. */
export async function readByKubectl(content) {
  const file = join(folderWith({ 'app.yaml': content }), 'app.yaml');
  const printed = await kubectl(['annotate', '--local', '-f', file, '-o', 'json', 'absent-']);
  const objects = printed
    .split(/(?<=\n\}\n)/)
    .filter(Boolean)
    .map(parseJson);
  // Removing the annotation leaves an empty set of them.
  for (const { metadata } of objects) delete metadata.annotations;
  return objects;
}
