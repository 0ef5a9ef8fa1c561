import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findBinaries } from 'fleetkeel/testing';
import { FLEET_CONTROLLER_MANAGER_ARGUMENTS } from '../../dist/install/fleet-api.js';
import { issueCertificate } from '../../dist/pki/certificates.js';
import * as components from '../../dist/testing/components.js';
import { freePort } from '../../dist/testing/ports.js';
import { isServing, untilReady } from '../../dist/testing/readiness.js';
import { apiServerArguments, karmadaArguments } from './arguments.js';
import { PROGRAMS } from './folder.js';
import { admitsPolicies, CLUSTER_API_HOST, install, isReady, joinMember, servesClusters } from './install.js';

const API_SERVER = 'karmada';
const [AGGREGATED, WEBHOOK, CONTROLLER_MANAGER, SCHEDULER] = PROGRAMS;

/**
 * Puts Karmada in the place of a fresh sandbox's hub and fleet API, so that it has the same etcd, the same members
 * and the same neighbours. Gives it as a hub to measure, once its members are ready.
 */
export async function startKarmada(sandbox, folder) {
  for (const name of ['hub', 'fleet']) await sandbox.fleetkeel('sandbox', 'stop', name);
  const binaries = await findBinaries(['kube-apiserver', 'kube-controller-manager']);
  const plane = {
    name: 'karmada',
    folder: join(sandbox.home, 'clusters', 'karmada'),
    port: await freePort(),
  };
  const config = await components.preparePlane(plane);
  await issueCertificates(plane);
  const api = sandbox.connect(config);
  const ports = { clusters: await freePort(), webhook: await freePort() };
  const flags = karmadaArguments(plane, ports);

  const watched = [];
  const until = (what, check) => untilReady(what, check, watched);
  async function start(name, command) {
    await sandbox.start(name, command);
    watched.push({ ...sandbox.processes.watch(name), logIsTemporary: true });
  }
  // The sandbox trades its processes' memory for speed. Karmada's are measured with Go's own default.
  const startOwn = (name) => start(name, ['env', 'GOGC=100', join(folder.path, name), ...flags[name]]);

  await start(API_SERVER, [binaries['kube-apiserver'], ...apiServerArguments(plane)]);
  await until("Karmada's API server", () => isServing(api));
  await install(api, folder, ports, config.ca);
  await Promise.all([AGGREGATED, WEBHOOK].map(startOwn));
  await until("Karmada's Cluster API", () => servesClusters(api));
  await until("Karmada's webhook", () => admitsPolicies(api));

  await start('karmada-kube-controller-manager', [
    binaries['kube-controller-manager'],
    ...components.controllerManagerArguments(plane),
    ...FLEET_CONTROLLER_MANAGER_ARGUMENTS,
  ]);
  await Promise.all([CONTROLLER_MANAGER, SCHEDULER].map(startOwn));
  for (const [index, member] of sandbox.members.entries()) {
    await joinMember(api, member, sandbox.memberConfigs[index]);
  }
  for (const { name } of sandbox.members) await until(`${name}, to Karmada,`, () => isReady(api, name));
  return { api, apiServer: API_SERVER, processes: PROGRAMS };
}

/** One certificate for Karmada's own servers, and one with which the API server passes requests on to them. */
async function issueCertificates(plane) {
  const read = (file) => readFile(join(plane.folder, file), 'utf8');
  const authority = { certificate: await read('ca.crt'), key: await read('ca.key') };
  const requests = {
    tls: { commonName: 'karmada', hosts: ['127.0.0.1', CLUSTER_API_HOST], usages: ['server'] },
    'front-proxy': { commonName: 'front-proxy', usages: ['client'] },
  };
  for (const [name, request] of Object.entries(requests)) {
    const { certificate, key } = await issueCertificate(authority, { ...request, days: 2 });
    await writeFile(join(plane.folder, `${name}.crt`), certificate);
    await writeFile(join(plane.folder, `${name}.key`), key, { mode: 0o600 });
  }
}
