import { startTunnelServer } from '../../../dist/connect/tunnel/server.js';
import { freePort } from '../../../dist/testing/ports.js';
import { createScope } from './scope.js';

/** The tunnel's server, with a fixed list of members where its role would watch Secrets. */
export default async function start({ names, credentials }) {
  const known = new Set(names);
  const members = {
    names: () => known,
    idOf: (member) => (known.has(member) ? 'bench' : undefined),
    isExpected: () => false,
  };
  const ports = { agentPort: await freePort(), clientPort: await freePort() };
  const options = { id: 'bench', host: '127.0.0.1', ...ports, sockets: [], members, onChange() {} };
  (await startTunnelServer(createScope(), options)).setCredentials(credentials);
  return ports;
}
