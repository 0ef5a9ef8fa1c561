import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A way to a server on loopback that can be cut and mended. TLS passes through it. */
export async function startTcpRelay(target) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(Number(new URL(target).port), '127.0.0.1');
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => from.destroy()).on('close', () => sockets.delete(from) && to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    cut,
    mend: () => void (isCut = false),
    close() {
      cut();
      server.close();
    },
  };
}
