import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Deployment, ServiceAccount } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { eventually, startControlPlane } from '../../src/testing/index.ts';
import { freePort } from '../../src/testing/ports.ts';
import { bin, run } from './cli.ts';
import { routeEgress } from './egress.ts';

/** A management cluster whose pods only pretend to run, and the command pointed at it from a home of its own. */
export async function startManagement() {
  const plane = await startControlPlane({ name: 'management', nodes: 1 });
  const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-hub-'));
  const env = { HOME: folder, XDG_CONFIG_HOME: undefined, KUBECONFIG: plane.kubeconfig };
  return {
    ...plane,
    folder,
    fleetkeel: (args, { program = bin, ...options } = {}) =>
      run(process.execPath, [program, ...args], { ...options, env: { ...env, ...options.env } }),
    async stop() {
      await plane.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/**
 * Runs what the hub's Deployment asks for as a local process, under the ServiceAccount that it names. Give it
 * only installations with no fleet API of their own: it would dial that Service's address, which exists nowhere.
 */
export async function runHubReplica({ client, config, folder }, namespace) {
  const deployment = await eventually(() => client.find(Deployment, { namespace, name: 'fleetkeel-hub' }));
  const { serviceAccountName: name, containers } = deployment.spec.template.spec;
  const { token } = (await client.post(ServiceAccount, { namespace, name }, 'token', { spec: {} })).status;
  const [port, webhookPort] = [await freePort(), await freePort()];
  const kubeconfig = join(folder, `replica-${port}.kubeconfig`);
  writeFileSync(kubeconfig, formatKubeconfig({ management: { ...config, namespace, user: { token } } }));
  const own = [`--kubeconfig=${kubeconfig}`, `--listen=127.0.0.1:${port}`, `--webhook-port=${webhookPort}`];
  const child = spawn(process.execPath, [bin, ...containers[0].args, ...own], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));
  const exited = once(child, 'exit');
  const ask = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  return {
    webhookPort,
    log: () => log,
    isReady: async () => (await ask('/readyz')).ok,
    leads: async () => /^fleetkeel_leader 1$/m.test(await (await ask('/metrics')).text()),
    async stop(signal = 'SIGKILL') {
      child.kill(signal);
      return (await exited)[0];
    },
  };
}

/** Carries the API server's calls to Services to a loopback port, over a new connection each time that it is moved. */
export async function routeServices(management) {
  let port;
  const route = await routeEgress(management, () => port);
  function moveTo(next) {
    port = next;
    route.cut();
  }
  return { ...route, moveTo };
}
