import { onTestFinished } from 'vitest';
import { Node, Pod, ServiceAccount, typeMeta } from '../../src/kube/index.ts';
import { mockServer } from './kube-servers.ts';

// As much of SPDY/3.1 as a kubelet needs to echo. It reads no headers, and tells streams apart by their order.

const [SYN_STREAM, SYN_REPLY, PING] = [1, 2, 6];
const FIN = 1;
const ZLIB_HEADER = Buffer.from('7801', 'hex');
// Stored deflate blocks: one that holds a count of no headers, and an empty one that flushes it.
const NO_HEADERS = Buffer.from('000400fbff00000000000000ffff', 'hex');

function frame(word, flags, payload) {
  const head = Buffer.alloc(8);
  head.writeUInt32BE(word);
  head.writeUInt32BE(flags * 2 ** 24 + payload.length, 4);
  return Buffer.concat([head, payload]);
}
const control = (type, payload) => frame(0x8003_0000 + type, 0, payload);

/** `onData` gets the place of a stream among those opened, its bytes and whether they are its last. */
function serveSpdy(socket, onData) {
  const ids = [];
  const send = (place, bytes, isLast) =>
    socket.write(frame(ids[place], isLast ? FIN : 0, Buffer.from(bytes)));
  let unread = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 8 && unread.length >= 8 + unread.readUIntBE(5, 3)) {
      const [word, flags, end] = [unread.readUInt32BE(), unread[4], 8 + unread.readUIntBE(5, 3)];
      const payload = unread.subarray(8, end);
      unread = unread.subarray(end);
      if (word < 2 ** 31) onData(ids.indexOf(word), payload, flags === FIN, send);
      else if (word % 2 ** 16 === PING) socket.write(control(PING, payload));
      else if (word % 2 ** 16 === SYN_STREAM) {
        const start = ids.push(payload.readUInt32BE()) === 1 ? [ZLIB_HEADER] : [];
        socket.write(control(SYN_REPLY, Buffer.concat([payload.subarray(0, 4), ...start, NO_HEADERS])));
      }
    }
  });
}

/** Its streams are errors, stdin, stdout and stderr. It runs `cat`, which ends with the code 7. */
function exec(place, bytes, isLast, send) {
  if (place !== 1) return;
  send(2, bytes, isLast);
  if (!isLast) return;
  const causes = [{ reason: 'ExitCode', message: '7' }];
  send(3, '', true);
  send(0, JSON.stringify({ status: 'Failure', reason: 'NonZeroExitCode', details: { causes } }), true);
}

/** Each connection has a stream for errors and then one for data, which is echoed. */
function portForward(place, bytes, isLast, send) {
  if (place % 2 === 0) return;
  send(place, bytes, isLast);
  if (isLast) send(place - 1, '', true);
}

/** The running pod `web` on the real API server, with a mock for its kubelet. Tests write its log to `requests`. */
export async function startPod(client, namespace) {
  const kubelet = await mockServer((_request, response) => response.flushHeaders(), { http1: true });
  kubelet.server.on('upgrade', ({ url }, socket) => {
    const [protocol, serve] = url.startsWith('/exec/')
      ? ['v4.channel.k8s.io', exec]
      : ['portforward.k8s.io', portForward];
    const headers = `Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: ${protocol}`;
    socket.write(`HTTP/1.1 101 Switching Protocols\r\n${headers}\r\n\r\n`);
    serveSpdy(
      socket.on('error', () => socket.destroy()),
      serve,
    );
  });
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
  };
  await client.create({ ...typeMeta(Node), metadata: { name: namespace }, status });
  onTestFinished(() => client.delete(Node, { name: namespace }));
  await client.create({ ...typeMeta(ServiceAccount), metadata: { namespace, name: 'default' } });
  const [metadata, containers] = [{ namespace, name: 'web' }, [{ name: 'app', image: 'app' }]];
  await client.create({ ...typeMeta(Pod), metadata, spec: { nodeName: namespace, containers } });
  await client.patch(Pod, metadata, { status: { phase: 'Running' } }, { subresource: 'status' });
  return kubelet;
}
