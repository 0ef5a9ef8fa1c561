import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Scope } from '../../runtime/scope.ts';
import { connectionKeeper, splice } from './relay.ts';

/** Gives undefined if nothing in the cluster answers there. */
export type Open = (host: string, port: number) => Promise<Duplex | undefined>;

const REFUSAL = 'HTTP/1.1 502 No running pod answers at this address\r\ncontent-length: 0\r\n\r\n';

/** Serves HTTP CONNECT on a Unix socket, as the way into a cluster's network. */
export async function serveEgress(scope: Scope, path: string, open: Open): Promise<void> {
  const keep = connectionKeeper(scope);
  const server = createServer((_request, response) => response.writeHead(405, { connection: 'close' }).end());

  // The API server's Host header is always 127.0.0.1, so only the request's target says where to.
  async function carry(target: string, client: Duplex, head: Buffer): Promise<void> {
    const [, host, port] = /^(.+):(\d{1,5})$/.exec(target) ?? [];
    const far =
      host && Number(port) > 0 && Number(port) < 65_536 ? await open(host, Number(port)) : undefined;
    if (!far) return void client.end(REFUSAL, () => client.destroy());
    keep(far);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    if (head.length > 0) far.write(head);
    splice(client, far);
  }

  server.on('connection', keep).on('connect', ({ url = '' }, client, head) => {
    carry(url, client, head).catch(() => client.destroy());
  });
  // One that was killed leaves its socket behind.
  await rm(path, { force: true });
  await once(server.listen(path), 'listening');
  scope.defer(() => server.close());
}
