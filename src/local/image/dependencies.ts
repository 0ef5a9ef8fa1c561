import { existsSync } from 'node:fs';
import { readFile, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { folderLayer, type Layer } from './layer.ts';

interface PackageJson {
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** Leaves out what Node never loads: declarations, source maps, hidden files, and other packages. */
export function isRunTimeFile(name: string): boolean {
  return !/^\.|^node_modules$|\.d\.[cm]?ts$|\.[cm]?[jt]s\.map$/.test(name);
}

/**
 * The production dependencies of the package in `root`, wherever its package manager put them, laid out afresh
 * under `target`: each at the top, unless another version is in the way.
 */
export async function dependencyLayer(root: string, target: string): Promise<Layer> {
  // The map grows while it is walked, breadth first, so a package's own needs are placed before those below it.
  const placed = new Map([[target, await realpath(root)]]);
  const layer: Layer = {};
  for (const [place, source] of placed) {
    if (place !== target) Object.assign(layer, await folderLayer(source, place, isRunTimeFile));
    for (const [name, folder] of await dependenciesOf(source)) {
      const visible = searchPath(place, name).find((candidate) => placed.has(candidate));
      if (visible && placed.get(visible) === folder) continue;
      placed.set(join(visible ? place : target, 'node_modules', name), folder);
    }
  }
  return layer;
}

async function dependenciesOf(folder: string): Promise<Map<string, string>> {
  const manifest = JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')) as PackageJson;
  const { dependencies, optionalDependencies = {}, peerDependencies = {}, peerDependenciesMeta } = manifest;
  const peers = Object.keys(peerDependencies).filter((name) => !peerDependenciesMeta?.[name]?.optional);
  const found = new Map<string, string>();
  for (const name of [...Object.keys({ ...dependencies, ...optionalDependencies }), ...peers].toSorted()) {
    const installed = searchPath(folder, name).find((candidate) =>
      existsSync(join(candidate, 'package.json')),
    );
    if (installed) found.set(name, await realpath(installed));
    else if (!(name in optionalDependencies) && !peers.includes(name)) {
      throw new Error(`The package in ${folder} needs ${name}, which is not installed; run "npm install"`);
    }
  }
  return found;
}

/** Where Node looks for a package, nearest first. */
function searchPath(folder: string, name: string): string[] {
  const above = dirname(folder) === folder ? [] : searchPath(dirname(folder), name);
  return [join(folder, 'node_modules', name), ...above];
}
