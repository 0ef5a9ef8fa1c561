import { Cluster } from 'fleetkeel/api';
import { parseQuantity, Pod, typeMeta } from 'fleetkeel/kube';
import { eventually } from 'fleetkeel/testing';
import { LIMIT_MS } from './watch.js';
import { configMap, writeMany } from './workload.js';

const SURVEYS = 3;
const namespace = 'default';

// No scheduler has this name, so the pod stays Pending and the member spends nothing on it.
const pod = (index) => ({
  ...typeMeta(Pod),
  metadata: { namespace, name: `pod-${index}` },
  spec: {
    schedulerName: 'none',
    containers: [{ name: 'main', image: 'none', resources: { requests: { cpu: '10m', memory: '16Mi' } } }],
  },
});

/** The hub's memory before and after one member gets this many pods, and as many ConfigMaps, of its own. */
export async function measureUnmanaged(sandbox, count) {
  const [member] = sandbox.members;
  console.error(`Putting ${count} pods and ${count} ConfigMaps on ${member.name}`);
  const before = await sandbox.usageOf('hub');
  await writeMany(count, (index) => member.create(configMap(namespace, index)));
  await writeMany(count, (index) => member.create(pod(index)));

  // One more pod in the member's status proves one more survey.
  for (let pods = count + 1; pods <= count + SURVEYS; pods++) {
    await member.create(pod(pods));
    await eventually(
      () => sandbox.fleet.get(Cluster, { name: member.name }),
      ({ status }) => Number(parseQuantity(status.resourceSummary.allocating?.pods ?? '0')) >= pods * 1000,
      { intervalMs: 500, timeoutMs: LIMIT_MS },
    );
  }
  return { count, before, after: await sandbox.usageOf('hub') };
}
