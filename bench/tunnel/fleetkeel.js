import { subjectOf } from '../../dist/connect/tunnel/credentials.js';
import { issueCertificate } from '../../dist/pki/certificates.js';
import { eventually } from '../../dist/testing/index.js';
import { HOST } from './rig.js';

/** One server, and in another process an agent for each member. Resolves when the last member answers. */
export async function startFleetkeel(rig, { delayMs = 0, members = 1 } = {}) {
  const { servers, agents, clients } = rig.authorities;
  const names = Array.from({ length: members }, (_, index) => `member-${index}`);
  const credentials = {
    agents: { ...rig.serving, trusted: agents.certificate },
    clients: { ...rig.serving, trusted: clients.certificate },
    signer: agents,
  };
  const server = await rig.start('server', { names, credentials });
  const identities = [];
  for (const member of names) {
    const request = { ...subjectOf({ member, id: 'bench' }), usages: ['client'], days: 1 };
    identities.push(await issueCertificate(agents, request));
  }
  const port = await rig.across(delayMs, server.agentPort);
  const entrypoint = { server: `https://${HOST}:${port}`, ca: servers.certificate };
  const agent = await rig.start('agents', { entrypoint, identities, targetPort: rig.targetPort });
  const open = (member = names[0]) => rig.openThrough(server.clientPort, `${member}:443`);
  (await eventually(() => open(names.at(-1)))).destroy();
  return { open, names, processes: { server: server.pid, agent: agent.pid } };
}
