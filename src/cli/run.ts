import { join } from 'node:path';
import { pino } from 'pino';
import { readConfigFile } from '../kube/config.ts';
import { loadConfig } from '../kube/kubeconfig.ts';
import { runHub } from '../roles/hub.ts';
import type { ListenOptions } from '../runtime/health-server.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import { keepHeapSmall } from './heap.ts';
import type { GlobalOptions } from './options.ts';

interface RunOptions extends GlobalOptions {
  listen: string;
  metricsTokenFile?: string;
  leaderIdentity?: string;
  taintAfter: number;
  logLevel: string;
  installation?: string;
  webhookPort: number;
  managementKubeconfig?: string;
  webhookCertDir?: string;
}

export async function run(options: RunOptions): Promise<void> {
  keepHeapSmall();
  const config = loadConfig({ path: options.kubeconfig, context: options.context });
  const log = pino(
    { level: options.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime },
    pino.destination({ fd: 2, sync: true }),
  );
  const hub = {
    config,
    log,
    listen: listenOptions(options),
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
    return runLocalHub(
      { ...hub, management, webhookPort, webhookCertificate: { certificate, key } },
      shutdownSignal(),
    );
  }
  if (revision === undefined) return runHub(hub, shutdownSignal());
  const { runInstalledHub } = await import('../roles/installed-hub.ts');
  return runInstalledHub({ ...hub, revision, webhookPort }, shutdownSignal());
}

function listenOptions({ listen, metricsTokenFile }: RunOptions): ListenOptions {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(listen) ?? [];
  if (host === undefined) throw new Error(`--listen ${listen} is not an address such as 127.0.0.1:8081`);
  const token = metricsTokenFile && readConfigFile(metricsTokenFile, 'the metrics token').trim();
  if (token === '') throw new Error(`${metricsTokenFile} holds no token`);
  return { host, port: Number(port), token };
}
