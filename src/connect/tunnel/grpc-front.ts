import { performServerHandshake, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import { parseAddress } from './addressing.ts';
import type { Backlog } from './backlog.ts';
import type { DialAddress } from './connect-front.ts';
import { SESSION_OPTIONS } from './link.ts';
import { encodePacket, PacketReader, type Packet } from './packets.ts';
import { TunnelStream } from './stream.ts';

const STATUS = { ok: 0, invalidArgument: 3, unimplemented: 12, unavailable: 14 };
const HEADERS = { ':status': 200, 'content-type': 'application/grpc' };
// Clients are near, so a small window does.
const SETTINGS = { initialWindowSize: 512 * 1024, maxConcurrentStreams: 1000 };
const CONNECTION_WINDOW = 4 * 1024 * 1024;
// A call carries one connection, so its number need not differ from another's.
const CONNECT_ID = 1n;
const LINGER_MS = 5000;
const MOST_DISCARDED_BYTES = 64 * 1024;

export interface GrpcContext {
  dial: DialAddress;
  backlog: Backlog;
  clock: Clock;
}

/** Serves konnectivity's `ProxyService` on a connection whose HTTP/2 preface is still to be read. */
export function serveGrpc(socket: Socket, context: GrpcContext): ServerHttp2Session {
  const session = performServerHandshake(socket, { ...SESSION_OPTIONS, settings: SETTINGS });
  session.on('error', () => socket.destroy());
  session.on('close', () => socket.destroySoon());
  session.setLocalWindowSize(CONNECTION_WINDOW);
  session.on('stream', (stream, headers) => {
    stream.on('error', () => stream.destroy());
    if (stream.closed || stream.destroyed) return;
    if (headers[':path'] === '/ProxyService/Proxy' && !stream.endAfterHeaders) {
      return new ProxyCall(stream, context).start();
    }
    const status = trailers(STATUS.unimplemented, 'The only method is the stream /ProxyService/Proxy');
    stream.respond({ ...HEADERS, ...status }, { endStream: true });
  });
  return session;
}

function trailers(status: number, message: string): Record<string, string> {
  return { 'grpc-status': String(status), 'grpc-message': encodeURIComponent(message) };
}

/** One gRPC call: a dial, and then the connection's data. The protocol has no half-close. */
class ProxyCall {
  readonly #stream: ServerHttp2Stream;
  readonly #client: TunnelStream;
  readonly #context: GrpcContext;
  readonly #ended = new AbortController();
  #trailers = trailers(STATUS.ok, '');
  #hasDialled = false;
  #connection: Duplex | undefined;

  constructor(stream: ServerHttp2Stream, context: GrpcContext) {
    this.#stream = stream;
    this.#client = new TunnelStream(stream, context.backlog);
    this.#context = context;
  }

  start(): void {
    const reader = new PacketReader();
    this.#stream.respond(HEADERS, { waitForTrailers: true });
    this.#stream.once('wantTrailers', () => this.#stream.sendTrailers(this.#trailers));
    this.#client.on('data', (chunk: Buffer) => {
      try {
        if (!this.#ended.signal.aborted) for (const packet of reader.read(chunk)) this.#receive(packet);
      } catch (error) {
        this.#abort(STATUS.invalidArgument, messageOf(error));
      }
    });
    this.#client.on('drain', () => this.#connection?.resume());
    this.#client.on('end', () => this.#close());
    this.#client.on('close', () => this.#abort(STATUS.unavailable, 'The client has gone'));
  }

  #receive(packet: Packet): void {
    if (this.#ended.signal.aborted) return;
    if (packet.type === 'dial-request') void this.#dial(packet);
    else if (packet.type === 'dial-close') this.#abort(STATUS.ok, '');
    else if (packet.type === 'close-request') this.#close();
    else if (packet.type === 'data' && packet.connectId === CONNECT_ID) {
      if (this.#connection?.write(packet.data) === false) this.#client.pause();
    }
  }

  async #dial({ protocol, address: text, random }: Packet & { type: 'dial-request' }): Promise<void> {
    if (this.#hasDialled) return this.#abort(STATUS.invalidArgument, 'A call carries only one connection');
    this.#hasDialled = true;
    try {
      const address = parseAddress(text);
      if (!address || protocol !== 'tcp') {
        throw new Error('The protocol must be tcp, and the address HOST:PORT');
      }
      const connection = await this.#context.dial(address, this.#ended.signal);
      if (this.#ended.signal.aborted) return void connection.destroy();
      if (connection.destroyed) throw new Error('The connection was aborted');
      this.#send({ type: 'dial-response', error: '', connectId: CONNECT_ID, random });
      this.#relay(connection);
    } catch (error) {
      this.#send({ type: 'dial-response', error: messageOf(error), connectId: 0n, random });
      this.#end();
    }
  }

  #relay(connection: Duplex): void {
    this.#connection = connection;
    let discarded = 0;
    connection.on('data', (data: Buffer) => {
      const hasRoom = this.#ended.signal.aborted
        ? (discarded += data.length) < MOST_DISCARDED_BYTES
        : this.#send({ type: 'data', connectId: CONNECT_ID, data });
      if (!hasRoom) connection.pause();
    });
    connection.on('drain', () => this.#client.resume());
    connection.on('end', () => this.#close());
    connection.on('close', () => this.#abort(STATUS.unavailable, 'The connection was aborted'));
  }

  #send(packet: Packet): boolean {
    return this.#client.writable && this.#client.write(encodePacket(packet));
  }

  /** What either side has written still arrives. */
  #close(): void {
    if (this.#ended.signal.aborted) return;
    if (this.#connection) {
      this.#send({ type: 'close-response', error: '', connectId: CONNECT_ID });
      this.#release(this.#connection);
    }
    this.#end();
  }

  #abort(status: number, message: string): void {
    if (this.#ended.signal.aborted) return;
    this.#trailers = trailers(status, message);
    this.#connection?.destroy();
    this.#end();
  }

  #end(): void {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    this.#release(this.#client);
  }

  /** Ends our direction, and gives the peer a while to end its own. */
  #release(side: Duplex): void {
    if (side.destroyed) return;
    side.resume().end(() => {
      if (side.destroyed) return;
      const cancelTimer = this.#context.clock.after(LINGER_MS, () => side.destroy(), { background: true });
      side.once('close', cancelTimer);
    });
  }
}
