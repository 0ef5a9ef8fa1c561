// Runs inside the machines' network, and is handed a socket that listens on the host's loopback.
import { connect, type Server, type Socket } from 'node:net';

const [host = '', port = ''] = process.argv.slice(2);

function relay(client: Socket): void {
  // Each direction ends by itself, so an answer still arrives after its request has been closed.
  client.allowHalfOpen = true;
  client.setNoDelay();
  const server = connect({ host, port: Number(port), allowHalfOpen: true, noDelay: true });
  // A machine that is powered off closes nothing.
  server.setKeepAlive(true, 5000);
  client.on('error', () => server.destroy()).pipe(server);
  server.on('error', () => client.destroy()).pipe(client);
}

process.once('message', (_message, listener) => {
  (listener as Server).on('connection', relay);
  process.send?.('listening');
});
