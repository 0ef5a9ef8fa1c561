import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { createServer as createHttpsServer, request as httpsRequest } from 'node:https';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/pki/certificates.ts';
import { cluster } from './kube-cluster.ts';

// Loopback servers for faults that a real API server cannot be made to show. Each ends with its test.

export const authority = await createAuthority('mock', 1);

export function issue(commonName, hosts = ['127.0.0.1']) {
  return issueCertificate(authority, { commonName, hosts, usages: ['server', 'client'], days: 1 });
}

const serving = await issue('mock');
const clusterPort = Number(new URL(cluster.config.server).port);

/** Gives the port, and the connections that are open. */
export async function listen(server) {
  const sockets = new Set();
  const cut = () => sockets.forEach((socket) => socket.destroy());
  server.on('connection', (socket) => {
    sockets.add(socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    cut();
  });
  return { port: server.address().port, sockets, cut };
}

export function answer(response, body, status = 200, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/** A TLS server that records its requests, and tells the handler which one it has, counting from 1. */
export async function mockServer(handle, { http1 = false, pair = serving, ...options } = {}) {
  const requests = [];
  const sessions = [];
  const tls = { cert: pair.certificate, key: pair.key, ca: authority.certificate };
  const settings = { ...tls, requestCert: true, rejectUnauthorized: false, ...options };
  const server = (http1 ? createHttpsServer : createSecureServer)(settings, (request, response) => {
    const { method, url, headers, socket } = request;
    const certificateName = socket.getPeerCertificate().subject?.CN;
    requests.push({ method, url, headers, certificateName, session: request.stream?.session, response });
    handle(request, response, requests.length);
  });
  server.on('session', (session) => sessions.push(session));
  const listening = await listen(server);
  const config = { name: 'mock', server: `https://127.0.0.1:${listening.port}`, ca: authority.certificate };
  return { ...listening, server, config, requests, sessions };
}

/** A mock that serves ConfigMaps, as far as discovery can tell. */
export function mockApi(handle) {
  const resources = [{ name: 'configmaps', kind: 'ConfigMap', namespaced: true, verbs: [] }];
  return mockServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://mock');
    if (pathname === '/api/v1') answer(response, { resources });
    else handle(Object.fromEntries(searchParams), response);
  });
}

function splice(socket, port) {
  const onward = connect(port, '127.0.0.1');
  onward.on('error', () => socket.destroy()).on('close', () => socket.destroySoon());
  socket.on('close', () => onward.destroy());
  socket.pipe(onward).pipe(socket);
  return onward;
}

/** Carries connections to a server, by default the real one, and can fail as a network does. */
export async function relay(config = cluster.config) {
  const onward = [];
  const network = { isDown: false };
  const { port, sockets, cut } = await listen(
    createServer((socket) => {
      if (network.isDown) socket.destroy();
      else onward.push(splice(socket, Number(new URL(config.server).port)));
    }),
  );
  /** The connections of now stay open and deliver nothing more to the client. */
  const freeze = () => onward.forEach((socket) => socket.unpipe());
  const resetAfterNextBytes = () =>
    onward.at(-1).once('data', () => sockets.forEach((socket) => socket.resetAndDestroy()));
  return Object.assign(network, {
    config: { ...config, server: `https://127.0.0.1:${port}` },
    sockets,
    cut,
    freeze,
    resetAfterNextBytes,
  });
}

/** An HTTP proxy that takes every CONNECT to the real API server, or refuses it. */
export async function connectProxy(status = 200) {
  const requests = [];
  const server = createHttpServer().on('connect', ({ url, headers }, socket) => {
    requests.push({ url, headers });
    socket.write(`HTTP/1.1 ${status} Proxy\r\n\r\n`);
    if (status === 200) splice(socket, clusterPort);
  });
  return { ...(await listen(server)), requests };
}

/** A SOCKS5 proxy to the real API server, for one login. It records the ports that it is asked for. */
export async function socksProxy(user, password) {
  const ports = [];
  const login = Buffer.from([
    1,
    user.length,
    ...Buffer.from(user),
    password.length,
    ...Buffer.from(password),
  ]);
  const server = createServer((socket) => {
    const steps = [
      () => socket.write(Buffer.from([5, 2])),
      (message) => socket.write(Buffer.from([1, message.equals(login) ? 0 : 1])),
      (message) => {
        ports.push(message.readUInt16BE(message.length - 2));
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        splice(socket, clusterPort);
      },
    ];
    socket.on('data', (message) => steps.shift()?.(message));
  });
  return { ...(await listen(server)), ports };
}

/** An HTTP/1.1 gateway that serves the real API server under `/k8s/prod`. `edit` may change or take a request. */
export async function frontProxy(edit = () => true) {
  const { ca, user } = cluster.config;
  const forward = (request, response) => {
    if (!request.url.startsWith('/k8s/prod/')) return answer(response, {}, 404);
    if (!edit(request, response)) return;
    const { method, headers } = request;
    const target = cluster.config.server + request.url.slice('/k8s/prod'.length);
    const onward = httpsRequest(target, { method, headers, ca, cert: user.certificate, key: user.key });
    onward.on('response', (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, response, () => onward.destroy());
    });
    request.pipe(onward.on('error', () => response.destroy()));
  };
  const proxy = await mockServer(forward, { http1: true });
  return { ...proxy, config: { ...proxy.config, server: `${proxy.config.server}/k8s/prod/` } };
}

/** Settles once all that either side of a mock's session had sent has arrived and been answered. */
export async function roundTrips(session) {
  for (let trip = 0; trip < 2; trip++) await new Promise((resolve) => session.ping(resolve));
}
