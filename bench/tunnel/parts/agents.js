import { openSocket } from '../../../dist/connect/gateway/sockets.js';
import { startTunnelAgent } from '../../../dist/connect/tunnel/agent.js';
import { createScope } from './scope.js';

/** An agent for each identity, whose API server is the target. */
export default function start({ entrypoint, identities, targetPort }) {
  const target = { host: '127.0.0.1', port: targetPort };
  for (const identity of identities) {
    startTunnelAgent(createScope(), {
      credentials: () => ({ entrypoint, identity }),
      open: (_target, signal) => openSocket('the target', target, undefined, signal),
      probe: () => Promise.resolve(),
      onRefused: (_identity, reason) => console.error(reason),
    });
  }
}
