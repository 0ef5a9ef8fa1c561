import { POLICY_NAMESPACE } from '../api/admission/keys.ts';
import { awaitControllers, enablePolicy } from '../policy/fleet/enable.ts';
import { Apis } from './apis.ts';
import type { GlobalOptions } from './options.ts';
import { oneLine, outputFormat, print, say } from './output.ts';

export async function enable(names: string[], options: GlobalOptions & { wait: boolean }): Promise<void> {
  outputFormat(options.output, []);
  const apis = new Apis(options);
  const [fleet, management] = [await apis.fleet(), apis.management()];
  if (!management) {
    throw new Error(
      'Add-ons are described on the management API; name its context with --management-context',
    );
  }

  const { members, optedOut } = await enablePolicy(fleet, management, names);
  for (const name of optedOut) say(`${name} has opted out; name it to enable policy there too`);
  if (names.length === 0) print('Policy is enabled on every member, present and future');
  if (!options.wait) return print(...members.map(({ metadata }) => `${metadata.name}: enabled`));

  say(`Waiting for the controller in the namespace ${POLICY_NAMESPACE} of each member`);
  for (const { member, problem, isAway } of await awaitControllers(management, members)) {
    if (isAway) print(`${member}: is not ready, and gets the controller when it is`);
    else if (!problem) print(`${member}: the controller runs`);
    else {
      say(`error: ${member}: ${oneLine(problem)}`);
      process.exitCode = 1;
    }
  }
}
