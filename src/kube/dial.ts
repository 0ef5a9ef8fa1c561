import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as connectTls } from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import type { ClusterConfig } from './config.ts';
import { ConfigError } from './errors.ts';

export interface ClientCertificate {
  certificate?: string | undefined;
  key?: string | undefined;
}

const DIAL_LIMIT_MS = 10_000;

/** Opens a connection to the server, through its proxy if it has one, with TLS unless its URL is `http`. */
export async function dial(
  config: ClusterConfig,
  client: ClientCertificate,
  protocols: string[],
): Promise<Socket> {
  const server = new URL(config.server);
  const signal = AbortSignal.timeout(DIAL_LIMIT_MS);
  let socket: Socket | undefined;
  try {
    socket = await openTcp(server, config, signal);
    socket.setNoDelay(true).setKeepAlive(true, 30_000);
    if (server.protocol === 'http:') return socket;

    const name = config.tlsServerName ?? hostOf(server);
    socket = connectTls({
      socket,
      ALPNProtocols: protocols,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      rejectUnauthorized: !config.insecureSkipTlsVerify,
      ca: config.ca,
      cert: client.certificate,
      key: client.key,
    });
    await once(socket, 'secureConnect', { signal });
    return socket;
  } catch (cause) {
    socket?.destroy();
    if (!signal.aborted) throw cause;
    throw Object.assign(new Error(`no connection within ${DIAL_LIMIT_MS / 1000} s`, { cause }), {
      code: 'ETIMEDOUT',
    });
  }
}

async function openTcp(server: URL, config: ClusterConfig, signal: AbortSignal): Promise<Socket> {
  const proxy = proxyFor(server, config);
  if (proxy)
    return proxy.protocol === 'socks5:' ? throughSocks(proxy, server) : throughConnect(proxy, config, signal);
  const socket = connectTcp(portOf(server), hostOf(server));
  try {
    await once(socket, 'connect', { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function proxyFor(server: URL, config: ClusterConfig): URL | undefined {
  // As in kubectl, the environment's proxy never applies to loopback.
  const isLoopback = /^(localhost|127\.[\d.]+|::1)$/.test(hostOf(server));
  const address = config.proxyUrl ?? (isLoopback ? '' : getProxyForUrl(server.href));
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

async function throughSocks(proxy: URL, server: URL): Promise<Socket> {
  const { SocksClient } = await import('socks');
  try {
    const { socket } = await SocksClient.createConnection({
      command: 'connect',
      timeout: DIAL_LIMIT_MS,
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
    throw error;
  }
}

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

function portOf(url: URL): number {
  return Number(url.port) || ({ 'http:': 80, 'socks5:': 1080 }[url.protocol] ?? 443);
}
