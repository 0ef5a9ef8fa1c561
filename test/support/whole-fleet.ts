import { afterAll } from 'vitest';
import { Pod } from '../../src/kube/index.ts';
import { expectSoon, members, untilFleetIsWhole } from './fleet.ts';

async function tunnelAgentsOn(member) {
  const { items } = await member.list(Pod, { namespace: 'open-cluster-management-cluster-proxy' });
  return items.map(({ status }) => status.phase);
}

// Runs with each file in test/exclusive. One that leaves the fleet changed fails here, and not in the next file.
afterAll(async () => {
  await untilFleetIsWhole();
  await expectSoon(
    () => Promise.all(members.map(tunnelAgentsOn)),
    members.map(() => ['Running']),
  );
});
