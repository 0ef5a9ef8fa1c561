import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Cluster } from 'fleetkeel/api';
import { typeMeta } from 'fleetkeel/kube';

const RUNS = 3;

/** How long `plan` and `why` take as commands, from start to exit. Each is the slowest of three runs. */
export async function measureInspection(sandbox, { members, updated, policy }) {
  async function timed(args, status, text) {
    const seconds = [];
    for (let run = 0; run < RUNS; run++) {
      const startedAt = performance.now();
      const { code, stdout } = await sandbox.fleetkeel(...args).then(
        (output) => ({ code: 0, stdout: output }),
        (error) => error,
      );
      seconds.push((performance.now() - startedAt) / 1000);
      if (code !== status || !stdout.includes(text)) {
        throw new Error(`${args[0]} ended with ${code} and said: ${stdout}`);
      }
    }
    return Math.max(...seconds);
  }

  async function plan(items, status, text) {
    const file = join(sandbox.home, 'planned.json');
    await writeFile(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    return timed(['plan', '-f', file, '--no-member-checks'], status, text);
  }

  const mistaken = {
    ...policy,
    spec: { ...policy.spec, placement: { clusterAffinity: { clusterNames: ['edge-0'] } } },
  };
  const labelled = { ...typeMeta(Cluster), metadata: { name: 'edge-0', labels: { tier: 'gold' } } };
  return {
    planOne: await plan(updated.slice(0, 1), 2, `${members} to update`),
    planAll: await plan(updated, 2, `${members * updated.length} to update`),
    planHold: await plan([mistaken], 3, `${(members - 1) * updated.length} held`),
    planLabel: await plan([labelled], 0, 'No member would change'),
    why: await timed(['why', `deployment/${updated[0].metadata.name}`], 0, 'replicas are ready'),
  };
}
