import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';

/** Carries a control plane's calls to Services, pods and kubelets to the loopback port that `portFor` gives, if any. */
export async function routeEgress({ kubeconfig, config }, portFor) {
  const sockets = new Set();
  const server = createServer().on('connect', (request, socket) => {
    const port = portFor(new URL(`http://${request.url}`));
    if (!port) return void socket.destroy();
    const target = connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    for (const [from, to] of [
      [socket, target],
      [target, socket],
    ]) {
      sockets.add(from.on('error', () => to.destroy()).on('close', () => sockets.delete(from)));
      from.pipe(to);
    }
  });
  await once(server.listen(join(dirname(kubeconfig), `../etcd/${config.name}.egress`)), 'listening');
  function cut() {
    for (const socket of sockets) socket.destroy();
  }
  return {
    cut,
    close() {
      cut();
      server.close();
    },
  };
}
