import { Cluster } from '../api/cluster/cluster.ts';
import { isReady } from '../delivery/member.ts';
import { Client } from '../kube/client.ts';
import { join } from '../members/join.ts';
import { clusterIdOf } from '../members/survey.ts';
import type { Launch } from './launch.ts';
import type { SandboxRecord } from './record.ts';

/** Joins a new local member, follows a port that was changed, and waits until the hub sees the member ready. */
export async function enrol(
  launch: Launch,
  { name, joined }: SandboxRecord['members'][number],
): Promise<void> {
  const config = await launch.prepare(name);
  const [fleet, member] = [new Client(await launch.prepare('fleet')), new Client(config)];
  try {
    const existing = await fleet.find(Cluster, { name });
    // It was unjoined, and its name may since have gone to another cluster.
    if (joined && existing?.spec.id !== (await clusterIdOf(member))) return;
    if (!joined || existing?.spec.apiEndpoint !== config.server) {
      await join(fleet, name, config, launch.signal);
    }
    const isSurveyed = async (): Promise<boolean> => {
      const cluster = await fleet.get(Cluster, { name });
      return isReady(cluster) === true && cluster.status?.nodeSummary !== undefined;
    };
    await launch.until(`The member ${name}`, isSurveyed, ['hub']);
  } finally {
    fleet.close();
    member.close();
  }
}
