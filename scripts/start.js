// `npm start`: brings the sandbox up, applies the example, and shows where it landed.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { formatStatus } from '../dist/cli/status.js';
import { readStatus } from '../dist/inspect/status.js';
import { poll } from '../dist/kube/clock.js';
import { Client, Deployment, loadConfig } from '../dist/kube/index.js';
import { sandboxHome, sandboxKubeconfig } from '../dist/local/home.js';

const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function fleetkeel(...args) {
  const { status } = spawnSync(process.execPath, [inPackage('dist/cli/bin.js'), ...args], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
}

// Named outright, so that a KUBECONFIG in the environment cannot send the example to a real fleet.
const kubeconfig = sandboxKubeconfig(sandboxHome());
fleetkeel('up');
console.log();
fleetkeel(
  'apply',
  '-f',
  inPackage('examples/hello'),
  '-n',
  'default',
  '--kubeconfig',
  kubeconfig,
  '--context',
  'fleet',
);

const fleet = new Client(loadConfig({ path: kubeconfig, context: 'fleet' }));
async function isRolledOut() {
  const { metadata, status } = await fleet.get(Deployment, { namespace: 'default', name: 'hello' });
  const isComplete = status.conditions?.some(({ reason }) => reason === 'NewReplicaSetAvailable');
  return status.observedGeneration === metadata.generation && isComplete;
}
const isReady = await poll(isRolledOut, { timeoutMs: 60_000 });
console.log(`\n${formatStatus(await readStatus(fleet))}\n`);
if (!isReady) {
  console.error(
    `error: the example is not ready after 60 s; see the table above, and the logs in ${sandboxHome()}`,
  );
  process.exit(1);
}

console.log(`Try next, after the export above:
  kubectl scale deployment hello --replicas 12        the members follow, 6:4:2
  kubectl --context member2 delete deployment hello   the hub puts it back
  npx fleetkeel status

To stop:
  npx fleetkeel down                                  add --delete to remove its data too`);
