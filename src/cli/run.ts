import { join } from 'node:path';
import { pino, type Logger } from 'pino';
import { readConfigFile } from '../kube/config.ts';
import { loadConfig } from '../kube/kubeconfig.ts';
import { sandboxHome } from '../local/home.ts';
import type { ListenOptions } from '../runtime/health-server.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import { keepHeapSmall } from './heap.ts';
import type { GlobalOptions } from './options.ts';

interface RunOptions extends GlobalOptions {
  listen?: string;
  metricsTokenFile?: string;
  leaderIdentity?: string;
  taintAfter: number;
  logLevel: string;
  installation?: string;
  webhookPort: number;
  managementKubeconfig?: string;
  webhookCertDir?: string;
}

const HUB_ADDRESS = '127.0.0.1:8081';

/** Each role's code is loaded only if it runs. Of several, the hub is the one that serves health and metrics. */
export async function run(roles: string[], options: RunOptions): Promise<void> {
  keepHeapSmall();
  const log = pino(
    { level: options.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime },
    pino.destination({ fd: 2, sync: true }),
  );
  const [hasHub, signal] = [roles.includes('hub'), shutdownSignal()];
  await Promise.all([
    hasHub && hubRole(options, log, signal),
    roles.includes('local-provider') &&
      providerRole({ ...options, listen: hasHub ? undefined : options.listen }, log, signal),
  ]);
}

async function providerRole(options: RunOptions, log: Logger, signal: AbortSignal): Promise<void> {
  const { runLocalProvider } = await import('../roles/local-provider.ts');
  const listen = options.listen === undefined ? undefined : listenOptions(options.listen, options);
  return runLocalProvider({ home: sandboxHome(options.dir), listen, log }, signal);
}

async function hubRole(options: RunOptions, log: Logger, signal: AbortSignal): Promise<void> {
  const config = loadConfig({ path: options.kubeconfig, context: options.context });
  const hub = {
    config,
    log,
    listen: listenOptions(options.listen ?? HUB_ADDRESS, options),
    leaderIdentity: options.leaderIdentity,
    taintAfterSeconds: options.taintAfter,
  };
  const { installation: revision, webhookPort, managementKubeconfig: path, webhookCertDir: folder } = options;
  if (path !== undefined) {
    if (!folder) throw new Error('--management-kubeconfig needs --webhook-cert-dir');
    const [certificate = '', key = ''] = ['crt', 'key'].map((type) =>
      readConfigFile(join(folder, `webhooks.${type}`), "the webhooks' certificate"),
    );
    const management = loadConfig({ path, context: options.managementContext });
    const { runLocalHub } = await import('../roles/local-hub.ts');
    return runLocalHub({ ...hub, management, webhookPort, webhookCertificate: { certificate, key } }, signal);
  }
  if (revision === undefined) return (await import('../roles/hub.ts')).runHub(hub, signal);
  const { runInstalledHub } = await import('../roles/installed-hub.ts');
  return runInstalledHub({ ...hub, revision, webhookPort }, signal);
}

function listenOptions(listen: string, { metricsTokenFile }: RunOptions): ListenOptions {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(listen) ?? [];
  if (host === undefined) throw new Error(`--listen ${listen} is not an address such as 127.0.0.1:8081`);
  const token = metricsTokenFile && readConfigFile(metricsTokenFile, 'the metrics token').trim();
  if (token === '') throw new Error(`${metricsTokenFile} holds no token`);
  return { host, port: Number(port), token };
}
