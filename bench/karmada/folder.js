import { constants } from 'node:fs';
import { access, readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseManifests } from 'fleetkeel/kube';

export const PROGRAMS = [
  'karmada-aggregated-apiserver',
  'karmada-webhook',
  'karmada-controller-manager',
  'karmada-scheduler',
];
const WEBHOOKS = 'webhook-configuration.yaml';

/** Reads the folder that `--karmada` names, and says all that it lacks. docs/benchmarks.md has its layout. */
export async function readKarmadaFolder(given) {
  // npm runs a script in the package's folder, wherever it was called from.
  const path = resolve(process.env.INIT_CWD ?? '.', given);
  const missing = [];
  const need = (name, attempt) => attempt.catch(() => void missing.push(name));
  for (const name of PROGRAMS) await need(`the program ${name}`, access(join(path, name), constants.X_OK));
  const webhooks = await need(WEBHOOKS, readFile(join(path, WEBHOOKS), 'utf8'));
  const files = await readdir(join(path, 'crds'), { recursive: true }).catch(() => []);
  const crdFiles = files.filter((file) => file.endsWith('.yaml')).map((file) => join(path, 'crds', file));
  if (crdFiles.length === 0) missing.push('the CRDs in crds/');
  if (missing.length > 0) {
    throw new Error(`--karmada: ${path} lacks ${missing.join(', ')}; see docs/benchmarks.md`);
  }
  const crds = await Promise.all(crdFiles.map(async (file) => objectsIn(await readFile(file, 'utf8'), file)));
  // The file's placeholder for a certificate is no YAML that we can read. It is filled in later.
  return {
    path,
    crds: crds.flat(),
    webhooks: objectsIn(webhooks.replaceAll('{{caBundle}}', '""'), WEBHOOKS),
  };
}

function objectsIn(text, source) {
  return parseManifests(text, source).map(({ object }) => object);
}
