import { findBinaries } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds, temporaryHome } from './cli.ts';
import { brakeSettings } from './objects.ts';

/** One sandbox of three members for all the end-to-end suites, started as a user starts it. */
export default async function setup(project) {
  // Vitest runs this once for each project, and every project sees what the root one provides.
  const root = project.vitest.getRootProject();
  if (root.getProvidedContext().sandbox) return undefined;
  const { kubectl } = await findBinaries(['kubectl']);
  const { home, remove } = temporaryHome();
  await succeeds(fleetkeelIn(home, ['up']));
  // Gathering would outlast every check that something stays. The suites in test/safety turn it on again.
  const input = JSON.stringify(brakeSettings({ enabled: false }));
  await succeeds(fleetkeelIn(home, ['apply', '-f', '-'], { input }));
  root.provide('sandbox', { home, kubectl });
  return remove;
}
