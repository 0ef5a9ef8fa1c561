import { join } from 'node:path';
import { run, succeeds } from './cli.ts';
import { home, kubeconfig } from './fleet.ts';

const program = process.env.FLEETKEEL_TEST_HELM ?? 'helm';
const env = Object.fromEntries(
  ['CACHE', 'CONFIG', 'DATA'].map((part) => [`HELM_${part}_HOME`, join(home, '..', 'helm', part)]),
);

/** Helm, against the fleet API of the shared sandbox. */
export const runHelm = (...args) => run(program, [...args, '--kubeconfig', kubeconfig], { env });

export async function checkHelmVersion() {
  const version = await succeeds(runHelm('version', '--short'));
  if (!version.startsWith('v4.')) {
    throw new Error(`${program} is ${version.trim()}; set FLEETKEEL_TEST_HELM to Helm 4`);
  }
}
