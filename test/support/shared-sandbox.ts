import { findBinaries } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds, temporaryHome } from './cli.ts';

/** One sandbox of three members for all the end-to-end suites, started as a user starts it. */
export default async function setup({ provide }) {
  const { kubectl } = await findBinaries(['kubectl']);
  const { home, remove } = temporaryHome();
  await succeeds(fleetkeelIn(home, ['up']));
  provide('sandbox', { home, kubectl });
  return remove;
}
