import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Namespace, typeMeta } from 'fleetkeel/kube';
import { defineKind, installKinds, z } from 'fleetkeel/runtime';
import { eventually, startControlPlane } from 'fleetkeel/testing';
import { createAuthority, issueCertificate } from '../../dist/pki/certificates.js';
import { freePort } from '../../dist/testing/ports.js';
import { Caller } from './load.js';
import { podOf, reviewOf } from './workload.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** An API server, a certificate for loopback, and ways to start each policy server as a process. */
export async function withRig(use) {
  const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-bench-'));
  const plane = await startControlPlane();
  const authority = await createAuthority('bench', 1);
  const pair = await issueCertificate(authority, {
    commonName: 'bench',
    hosts: ['127.0.0.1'],
    usages: ['server'],
    days: 1,
  });
  const [certificate, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
  await writeFile(certificate, pair.certificate);
  await writeFile(key, pair.key);
  const children = new Set();

  async function start(args, env, port, isUp) {
    const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: 'ignore' });
    children.add(child);
    const caller = new Caller(port, authority.certificate);
    await eventually(() => isUp(caller).catch(() => false), Boolean, { timeoutMs: 60_000 });
    async function stop() {
      caller.close();
      child.kill('SIGKILL');
      await once(child, 'exit');
    }
    return { pid: child.pid, port, caller, stop };
  }

  async function startFleetkeel(policies) {
    const [port, health] = [await freePort(), await freePort()];
    const path = join(folder, `${port}.json`);
    await writeFile(path, JSON.stringify(policies));
    const flags = {
      policies: path,
      port,
      'readiness-probe-port': health,
      'cert-file': certificate,
      'key-file': key,
    };
    const args = [
      here('../../dist/cli/bin.js'),
      'run',
      'policy-server',
      ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ];
    return start(args, {}, port, async () => (await fetch(`http://127.0.0.1:${health}/readiness`)).ok);
  }

  async function startPepr(installedIn) {
    const port = await freePort();
    const stores = defineKind({
      group: 'pepr.dev',
      version: 'v1',
      kind: 'PeprStore',
      plural: 'peprstores',
      spec: z.unknown().optional(),
    });
    const crd = stores.crd();
    crd.spec.versions[0].schema.openAPIV3Schema = {
      type: 'object',
      'x-kubernetes-preserve-unknown-fields': true,
    };
    await installKinds(plane.client, [{ ...stores, crd: () => crd }]);
    await plane.client.apply({ ...typeMeta(Namespace), metadata: { name: 'pepr-system' } });
    // At its default level it logs three lines for each request, and Fleetkeel none.
    const env = {
      KUBECONFIG: plane.kubeconfig,
      SSL_CERT_PATH: certificate,
      SSL_KEY_PATH: key,
      PEPR_API_PATH: 'rule',
      LOG_LEVEL: 'warn',
      NODE_ENV: 'production',
    };
    const isUp = async (caller) => (await caller.post('/validate/rule', reviewOf(podOf()))).status === 200;
    return start([here('pepr-module.js'), resolve(installedIn), String(port)], env, port, isUp);
  }

  try {
    return await use({ folder, plane, authority: authority.certificate, startFleetkeel, startPepr });
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await plane.stop();
    await rm(folder, { recursive: true });
  }
}
