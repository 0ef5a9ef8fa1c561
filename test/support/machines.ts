import { join } from 'node:path';
import {
  Client,
  Lease,
  loadConfig,
  Pod,
  typeMeta,
  Deployment,
  Service,
  ConfigMap,
} from '../../src/kube/index.ts';
import { eventually, findBinaries } from '../../src/testing/index.ts';
import { fleetkeelImage } from '../../dist/local/image/fleetkeel-image.js';
import { writeImage } from '../../src/local/image/archive.ts';
import { folderLayer } from '../../src/local/image/layer.ts';
import { programLayer } from '../../src/local/image/programs.ts';
import { Machine } from '../../src/local/machines/machine.ts';
import { fleetkeelIn, repository, run, succeeds, temporaryHome } from './cli.ts';
import { byKind, on, policy } from './objects.ts';

export const NAMESPACE = 'fleetkeel-system';
export const WEB_IMAGE = 'localhost/web:1';
export const OPERATOR_IMAGE = 'localhost/web-app-operator:1';

/** Real pods on a small, busy machine. */
export const SLOW = { timeoutMs: 180_000, intervalMs: 250 };

/** Bare clusters on machines, `management` and `member1`, with a web server's image on both. */
export async function bootMachines() {
  const { home, folder, remove } = temporaryHome();
  const { kubectl: kubectlPath } = await findBinaries(['kubectl']);
  // HOME is where init would put a kubeconfig, and where it looks for a clusterctl.yaml.
  const env = {
    HOME: folder,
    XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? join(process.env.HOME, '.cache'),
  };
  const attempt = (...args) => fleetkeelIn(home, args, { env });
  const fleetkeel = (...args) => succeeds(attempt(...args));
  const up = JSON.parse(await fleetkeel('up', '--machines', '--members=1', '--no-init', '-o', 'json'));
  const connect = (context) =>
    new Client(loadConfig({ path: up.kubeconfig, context }), { fieldManager: 'test' });

  async function load(image) {
    const file = join(folder, 'image.tar');
    await writeImage(file, image);
    await fleetkeel('image', 'load', file);
  }
  const layers = [await programLayer({ busybox: '/usr/bin/busybox' })];
  const loadBusybox = (name, ...command) => load({ name, layers, entrypoint: ['busybox', ...command] });
  await loadBusybox(WEB_IMAGE, 'httpd', '-f', '-p', '8080', '-h', '/pages');
  return {
    ...up,
    env,
    home,
    folder,
    remove,
    attempt,
    fleetkeel,
    load,
    loadBusybox,
    managementMachine: new Machine(home, 'management'),
    kubectlPath,
    kubectl: (args, options) =>
      succeeds(
        run(
          kubectlPath,
          [`--kubeconfig=${up.kubeconfig}`, `--cache-dir=${folder}/kubectl`, ...args],
          options,
        ),
      ),
    connect,
    management: connect('management'),
    member: connect('member1'),
    /** The fleet API's endpoint is inside the machines' network; this is the way there from the host. */
    throughLoopback: (config) => ({ ...config, server: `https://127.0.0.1:${up.fleetPort}` }),
    join: (fleetKubeconfig, ...args) =>
      fleetkeel(
        'join',
        'member1',
        `--kubeconfig=${fleetKubeconfig}`,
        `--cluster-kubeconfig=${up.kubeconfig}`,
        '--cluster-context=member1',
        `--cluster-endpoint=${up.clusters[1].endpoint}`,
        ...args,
      ),
  };
}

export async function operatorImage(folder) {
  const compiled = join(folder, 'operator');
  await succeeds(
    run(join(repository, 'node_modules/.bin/tsc'), ['-p', 'examples/operator', '--outDir', compiled]),
  );
  const base = await fleetkeelImage(OPERATOR_IMAGE);
  const layers = [...base.layers, await folderLayer(compiled, '/app/operator')];
  return { ...base, layers, entrypoint: ['node', '/app/operator/main.js'] };
}

/** A web server that answers with this text, and the policy that sends it to member1. */
export function webServer(text) {
  const [metadata, labels] = [{ namespace: 'default', name: 'web' }, { app: 'web' }];
  const container = {
    name: 'web',
    image: WEB_IMAGE,
    volumeMounts: [{ name: 'pages', mountPath: '/pages' }],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  };
  const spec = { containers: [container], volumes: [{ name: 'pages', configMap: { name: 'web' } }] };
  const templates = [
    { ...typeMeta(ConfigMap), metadata, data: { 'index.html': text } },
    {
      ...typeMeta(Deployment),
      metadata,
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
    { ...typeMeta(Service), metadata, spec: { selector: labels, ports: [{ port: 8080 }] } },
  ];
  const selectors = [...templates, { apiVersion: 'v1', kind: 'Secret' }].map(byKind);
  return [...templates, policy('default', 'web', selectors, on('member1'))];
}

export function askWebServer(member) {
  return member.request({ path: '/api/v1/namespaces/default/services/web:8080/proxy/index.html' });
}

export async function podsNamed(client, name) {
  const labels = { matchLabels: { 'app.kubernetes.io/name': name } };
  return (await client.list(Pod, { namespace: NAMESPACE, labels })).items;
}

/** The pod whose name the Lease holds. */
export async function leaderOf(fleet) {
  const { spec } = await fleet.get(Lease, { namespace: 'karmada-system', name: 'fleetkeel-hub' });
  return spec.holderIdentity?.replace(/-\w+$/, '');
}

/** Applies a ConfigMap to the fleet API, and waits for its copy. A fleet API that is restarting is waited for too. */
export async function expectDelivery(fleet, member, name, limits = SLOW) {
  const metadata = { namespace: 'default', name };
  await eventually(
    () => fleet.apply({ ...typeMeta(ConfigMap), metadata }).catch(() => false),
    Boolean,
    limits,
  );
  await eventually(() => member.find(ConfigMap, metadata), Boolean, limits);
}
