import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as connectTls } from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { onAbort, type Clock } from './clock.ts';
import type { ClusterConfig } from './config.ts';
import { ConfigError } from './errors.ts';

/** All that it takes to open connections to one server. */
export interface Route {
  config: ClusterConfig;
  certificate?: string | undefined;
  key?: string | undefined;
  clock: Clock;
  /** Ends the connections, also those that are still being opened. */
  signal: AbortSignal;
}

const DIAL_LIMIT_MS = 10_000;

/** Opens a connection to the server, through its proxy if it has one, with TLS unless its URL is `http`. */
export async function dial(route: Route, protocols: string[]): Promise<Socket> {
  const attempt = new AbortController();
  const unlink = onAbort(route.signal, () => attempt.abort(route.signal.reason));
  const cancelTimer = route.clock.after(DIAL_LIMIT_MS, () => {
    const problem = `no connection within ${DIAL_LIMIT_MS / 1000} s`;
    attempt.abort(Object.assign(new Error(problem), { code: 'ETIMEDOUT' }));
  });
  try {
    const server = new URL(route.config.server);
    const socket = await openTcp(server, route.config, attempt.signal);
    socket.setNoDelay(true).setKeepAlive(true, 30_000);
    return server.protocol === 'http:' ? socket : await secure(socket, route, protocols, attempt.signal);
  } catch (error) {
    throw attempt.signal.aborted ? attempt.signal.reason : error;
  } finally {
    cancelTimer();
    unlink();
  }
}

async function secure(
  socket: Socket,
  route: Route,
  protocols: string[],
  signal: AbortSignal,
): Promise<Socket> {
  const { config } = route;
  const name = config.tlsServerName ?? hostOf(new URL(config.server));
  try {
    const secured = connectTls({
      socket,
      ALPNProtocols: protocols,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      rejectUnauthorized: !config.insecureSkipTlsVerify,
      ca: config.ca,
      cert: route.certificate,
      key: route.key,
    });
    return await opened(secured, 'secureConnect', signal);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function opened(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function openTcp(server: URL, config: ClusterConfig, signal: AbortSignal): Promise<Socket> {
  const proxy = proxyFor(server, config);
  if (!proxy) return openDirectly(server, signal);
  return proxy.protocol === 'socks5:'
    ? throughSocks(proxy, server, signal)
    : throughConnect(proxy, config, signal);
}

function openDirectly(address: URL, signal: AbortSignal): Promise<Socket> {
  return opened(connectTcp(portOf(address), hostOf(address)), 'connect', signal);
}

export function isLoopback(server: URL): boolean {
  return /^(localhost|127\.[\d.]+|::1)$/.test(hostOf(server));
}

function proxyFor(server: URL, config: ClusterConfig): URL | undefined {
  // As in kubectl, the environment's proxy never applies to loopback.
  const address = config.proxyUrl ?? (isLoopback(server) ? '' : getProxyForUrl(server.href));
  if (!address) return undefined;
  if (/^(https?|socks5):\/\//.test(address) && URL.canParse(address)) return new URL(address);
  throw new ConfigError('The proxy URL must start with http://, https:// or socks5://');
}

async function throughConnect(proxy: URL, config: ClusterConfig, signal: AbortSignal): Promise<Socket> {
  const server = new URL(config.server);
  const target = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(`${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`);
  const request = (proxy.protocol === 'https:' ? httpsRequest : httpRequest)({
    method: 'CONNECT',
    host: hostOf(proxy),
    port: portOf(proxy),
    servername: isIP(hostOf(proxy)) ? '' : hostOf(proxy),
    path: target,
    agent: false,
    headers: {
      host: target,
      ...(proxy.username && { 'proxy-authorization': `Basic ${login.toString('base64')}` }),
      ...config.proxyHeaders,
    },
  }).end();
  try {
    const [response, socket] = (await once(request, 'connect', { signal })) as [IncomingMessage, Socket];
    if (response.statusCode === 200) return socket;
    socket.destroy();
    throw new Error(`the proxy ${proxy.host} answered HTTP ${response.statusCode}`);
  } catch (error) {
    // Destroying a request that is under way makes it report a hang-up, which adds nothing to this error.
    request.on('error', () => request.destroy()).destroy();
    throw error;
  }
}

async function throughSocks(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const { SocksClient } = await import('socks');
  const socket = await openDirectly(proxy, signal);
  // The library takes no signal, but gives up when its socket closes.
  const unlink = onAbort(signal, () => socket.destroy());
  try {
    await SocksClient.createConnection({
      existing_socket: socket,
      command: 'connect',
      destination: { host: hostOf(server), port: portOf(server) },
      proxy: {
        type: 5,
        host: hostOf(proxy),
        port: portOf(proxy),
        userId: decodeURIComponent(proxy.username),
        password: decodeURIComponent(proxy.password),
      },
    });
    return socket;
  } catch (error) {
    // The library's errors carry its options, the password among them, and errors get logged.
    if (error instanceof Error) Reflect.deleteProperty(error, 'options');
    socket.destroy();
    throw error;
  } finally {
    unlink();
  }
}

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

function portOf(url: URL): number {
  return Number(url.port) || ({ 'http:': 80, 'socks5:': 1080 }[url.protocol] ?? 443);
}
