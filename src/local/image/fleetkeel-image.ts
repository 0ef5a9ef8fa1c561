import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DEFAULT_IMAGE, PACKAGE } from '../../api/package.ts';
import type { Image } from './archive.ts';
import { dependencyLayer, isRunTimeFile } from './dependencies.ts';
import { folderLayer, type Layer } from './layer.ts';
import { PROGRAM_FOLDER, programLayer } from './programs.ts';

export const NON_ROOT_ID = 65_532;

const PACKAGE_FOLDER = fileURLToPath(new URL('../../..', import.meta.url));
const CA_BUNDLE = '/etc/ssl/certs/ca-certificates.crt';
// Debian and Alpine, Fedora, SUSE.
const HOST_CA_BUNDLES = [CA_BUNDLE, '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/ca-bundle.pem'];

/** This Node and this package, in three layers from the one that changes least: runtime, dependencies, app. */
export async function fleetkeelImage(name = DEFAULT_IMAGE): Promise<Image> {
  if (process.platform !== 'linux') {
    throw new Error(
      'The image takes its Node from this host, which must run Linux; elsewhere use the Dockerfile',
    );
  }
  const certificates = HOST_CA_BUNDLES.find((path) => existsSync(path));
  const runtime: Layer = {
    ...(await programLayer({ node: process.execPath })),
    ...externalBuiltins(),
    ...(certificates && { [CA_BUNDLE]: { copyOf: certificates } }),
    '/etc/passwd': { text: `nonroot:x:${NON_ROOT_ID}:${NON_ROOT_ID}::/tmp:/sbin/nologin\n` },
    '/etc/group': { text: `nonroot:x:${NON_ROOT_ID}:\n` },
    '/etc/nsswitch.conf': { text: 'hosts: files dns\n' },
    '/tmp': { folderMode: 0o1777 },
  };
  const app: Layer = {
    ...(await folderLayer(join(PACKAGE_FOLDER, 'dist'), '/app/dist', isRunTimeFile)),
    '/app/package.json': { copyOf: join(PACKAGE_FOLDER, 'package.json') },
  };
  return {
    name,
    layers: [runtime, await dependencyLayer(PACKAGE_FOLDER, '/app'), app],
    entrypoint: [`${PROGRAM_FOLDER}/node`, '/app/dist/cli/bin.js'],
    user: `${NON_ROOT_ID}:${NON_ROOT_ID}`,
    env: { NODE_ENV: 'production', HOME: '/tmp', ...(certificates && { NODE_EXTRA_CA_CERTS: CA_BUNDLE }) },
    workingDirectory: '/app',
    labels: {
      'org.opencontainers.image.title': 'fleetkeel',
      'org.opencontainers.image.version': PACKAGE.version,
    },
  };
}

/** A distribution's Node may keep some of its own modules in files, and does not start without them. */
function externalBuiltins(): Layer {
  const paths = process.config.target_defaults.defines.flatMap(
    (define) => /^NODE_SHARED_BUILTIN_\w+_PATH=(\/.+)$/.exec(define)?.[1] ?? [],
  );
  return Object.fromEntries(paths.map((path) => [path, { copyOf: path }]));
}
