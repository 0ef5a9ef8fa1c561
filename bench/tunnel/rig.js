import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { fileURLToPath } from 'node:url';
import { connect as connectTls, createSecureContext } from 'node:tls';
import { readUntil } from '../../dist/connect/tunnel/messages.js';
import { createAuthority, issueCertificate } from '../../dist/pki/certificates.js';

export const HOST = '127.0.0.1';

/** Runs a measurement with fresh certificates and a fresh target, and ends whatever it has started. */
export async function withRig(measure) {
  const rig = new Rig();
  try {
    await rig.prepare();
    return await measure(rig);
  } finally {
    await rig.close();
  }
}

class Rig {
  #children = [];
  #sockets = new Set();
  #clientContext;

  async prepare() {
    const [servers, agents, clients] = await Promise.all(
      ['servers', 'agents', 'clients'].map((name) => createAuthority(name, 1)),
    );
    const serving = { commonName: 'server', hosts: [HOST], usages: ['server'], days: 1 };
    this.authorities = { servers, agents, clients };
    this.serving = await issueCertificate(servers, serving);
    const client = await issueCertificate(clients, { commonName: 'client', usages: ['client'], days: 1 });
    const { certificate: cert, key } = client;
    this.#clientContext = createSecureContext({ ca: servers.certificate, cert, key });
    this.targetPort = (await this.start('target', {})).port;
  }

  /** Runs a file of `parts/` as a process of its own. Gives its pid and what it has answered. */
  async start(part, options) {
    const child = this.own(fork(fileURLToPath(new URL('parts/main.js', import.meta.url)), [part]));
    child.send(options);
    const [answer] = await Promise.race([once(child, 'message'), once(child, 'exit').then(() => [])]);
    if (!answer) throw new Error(`The benchmark's ${part} has failed to start`);
    return { pid: child.pid, ...answer };
  }

  own(child) {
    this.#children.push(child);
    return child;
  }

  /** The port at which an agent is to find a server's `port`, with that round trip between them. */
  async across(delayMs, port) {
    return delayMs > 0 ? (await this.start('relay', { port, delayMs: delayMs / 2 })).port : port;
  }

  async openDirectly() {
    const socket = this.#track(connect({ host: HOST, port: this.targetPort, noDelay: true }));
    await once(socket, 'connect');
    return socket;
  }

  /** By HTTP CONNECT over mutual TLS. */
  async openThrough(port, address) {
    const socket = this.#track(connectTls({ host: HOST, port, secureContext: this.#clientContext }));
    socket.setNoDelay().write(`CONNECT ${address} HTTP/1.1\r\nHost: ${address}\r\n\r\n`);
    const [status] = String(await readUntil(socket, '\r\n\r\n')).split('\r\n');
    if (status.startsWith('HTTP/1.1 200')) return socket;
    socket.destroy();
    throw new Error(`CONNECT has failed: ${socket.errored?.message ?? status}`);
  }

  async close() {
    for (const socket of this.#sockets) socket.destroy();
    const running = this.#children.filter((child) => child.kill('SIGKILL'));
    await Promise.all(running.map((child) => once(child, 'exit')));
  }

  #track(socket) {
    this.#sockets.add(socket);
    return socket.on('error', () => socket.destroy()).on('close', () => this.#sockets.delete(socket));
  }
}
