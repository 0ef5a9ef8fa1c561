import { spawn } from 'node:child_process';
import { access, constants, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { issueCertificate } from '../../dist/pki/certificates.js';
import { eventually } from '../../dist/testing/index.js';
import { freePort } from '../../dist/testing/ports.js';
import { HOST } from './rig.js';

export async function findKonnectivity(folder) {
  const binaries = { server: resolve(folder, 'proxy-server'), agent: resolve(folder, 'proxy-agent') };
  for (const path of Object.values(binaries)) {
    await access(path, constants.X_OK).catch((cause) => {
      throw new Error(
        `--konnectivity takes a folder with proxy-server and proxy-agent; ${path} cannot be run`,
        { cause },
      );
    });
  }
  return binaries;
}

/** Its server in HTTP CONNECT mode and its agent, with their defaults but for addresses and certificates. */
export async function startKonnectivity(rig, binaries, { delayMs = 0 } = {}) {
  const { servers, agents, clients } = rig.authorities;
  const identity = await issueCertificate(agents, { commonName: 'agent', usages: ['client'], days: 1 });
  const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-bench-'));
  async function run(program, flags, files) {
    for (const [flag, text] of Object.entries(files)) await writeFile(join(folder, flag), text);
    const paths = Object.keys(files).map((flag) => [flag, join(folder, flag)]);
    const args = [...Object.entries(flags), ...paths].map(([flag, value]) => `--${flag}=${value}`);
    return rig.own(spawn(binaries[program], args, { stdio: 'ignore' })).pid;
  }

  try {
    const [clientPort, agentPort] = [await freePort(), await freePort()];
    const server = await run(
      'server',
      {
        mode: 'http-connect',
        'server-port': clientPort,
        'agent-port': agentPort,
        'admin-port': await freePort(),
        'health-port': await freePort(),
        ...Object.fromEntries(
          ['server', 'agent', 'admin', 'health'].map((port) => [`${port}-bind-address`, HOST]),
        ),
      },
      {
        'server-cert': rig.serving.certificate,
        'server-key': rig.serving.key,
        'server-ca-cert': clients.certificate,
        'cluster-cert': rig.serving.certificate,
        'cluster-key': rig.serving.key,
        'cluster-ca-cert': agents.certificate,
      },
    );
    const agent = await run(
      'agent',
      {
        'proxy-server-host': HOST,
        'proxy-server-port': await rig.across(delayMs, agentPort),
        'health-server-host': HOST,
        'health-server-port': await freePort(),
        'admin-bind-address': HOST,
        'admin-server-port': await freePort(),
      },
      { 'agent-cert': identity.certificate, 'agent-key': identity.key, 'ca-cert': servers.certificate },
    );
    const open = () => rig.openThrough(clientPort, `${HOST}:${rig.targetPort}`);
    (await eventually(open)).destroy();
    return { open, processes: { server, agent } };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
