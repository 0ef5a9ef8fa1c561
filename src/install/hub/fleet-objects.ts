import { ConfigMap, type Deployment, type Service } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import { stringifyYaml } from '../../kube/yaml.ts';
import {
  FLEET_API_SERVER_ARGUMENTS,
  FLEET_CONTROLLER_MANAGER_ARGUMENTS,
  FLEET_KUBERNETES_VERSION,
} from '../fleet-api.ts';
import { DEFAULT_LOAD_BALANCER_PORT, DEFAULT_NODE_PORT, parseEndpoint } from './endpoint.ts';
import { ETCD_GROUP, etcdServices } from './etcd-objects.ts';
import { KEY_FILES } from './keys.ts';
import {
  API,
  CONTROLLERS,
  etcdMembers,
  EXTERNAL_API,
  kept,
  metadataFor,
  PORTS,
  SECRETS,
  selectorOf,
} from './names.ts';
import { addressOf, deployment, disruptionBudget, httpProbe, secretVolume, service } from './pods.ts';
import type { Settings } from './settings.ts';

/** Where the API server sees the Secret of files that its extra arguments name. */
export const API_FILES = '/etc/fleetkeel/files/';

const CONTROLLERS_PORT = 10_257;

/** All of an installed fleet API but its workloads. The hub needs the Services' addresses for their certificates. */
export function fleetSurroundings(settings: Settings): KubeObject[] {
  return [
    ...etcdServices(settings).map(kept),
    service(API, settings, { ipFamilies: ['IPv4'], ports: [{ name: 'https', port: PORTS.api }] }),
    ...(settings.fleetServiceType === 'ClusterIP' ? [] : [externalService(settings)]),
    ...(settings.etcdReplicas > 1 ? [ETCD_GROUP, API].map((group) => disruptionBudget(group, settings)) : []),
    controllersKubeconfig(settings),
  ];
}

export function apiDeployment(settings: Settings): Deployment {
  return deployment(API, settings, replicasOf(settings), {
    // The server reloads its certificate, but a mounted Secret takes a minute or two to change.
    annotations: { 'fleetkeel.io/endpoint': settings.fleetEndpoint ?? settings.fleetServiceType },
    volumes: [
      secretVolume('tls', SECRETS.api),
      secretVolume('etcd', SECRETS.etcdClient),
      secretVolume('keys', SECRETS.keys, [KEY_FILES.serviceAccounts, KEY_FILES.encryption]),
      { name: 'files', secret: { secretName: SECRETS.apiFiles, defaultMode: 0o440, optional: true } },
    ],
    container: {
      image: imageOf('kube-apiserver', settings),
      command: ['kube-apiserver', ...apiServerArguments(settings)],
      env: [{ name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
      ports: [{ name: 'https', containerPort: PORTS.api }],
      startupProbe: { ...httpProbe('HTTPS', 'https', '/livez'), periodSeconds: 2, failureThreshold: 150 },
      // A restart does not bring etcd back.
      livenessProbe: { ...httpProbe('HTTPS', 'https', '/livez?exclude=etcd'), failureThreshold: 8 },
      readinessProbe: { ...httpProbe('HTTPS', 'https', '/readyz'), periodSeconds: 2, failureThreshold: 5 },
      resources: { requests: { cpu: '200m', memory: '512Mi' }, limits: { memory: '8Gi' } },
      // The official binary is marked with it, and cannot be started without.
      securityContext: { capabilities: { add: ['NET_BIND_SERVICE'] } },
    },
  });
}

export function controllersDeployment(settings: Settings): Deployment {
  const httpGet = { scheme: 'HTTPS', path: '/healthz', port: CONTROLLERS_PORT };
  return deployment(CONTROLLERS, settings, replicasOf(settings), {
    volumes: [
      secretVolume('tls', SECRETS.controllers),
      secretVolume('keys', SECRETS.keys, [KEY_FILES.serviceAccounts, 'fleet-ca.crt', 'fleet-ca.key']),
      { name: 'config', configMap: { name: CONTROLLERS } },
    ],
    container: {
      image: imageOf('kube-controller-manager', settings),
      command: [
        'kube-controller-manager',
        '--kubeconfig=/etc/fleetkeel/config/kubeconfig',
        `--master=${addressOf(API, PORTS.api)}`,
        `--secure-port=${CONTROLLERS_PORT}`,
        '--use-service-account-credentials=true',
        '--root-ca-file=/etc/fleetkeel/keys/fleet-ca.crt',
        '--cluster-signing-cert-file=/etc/fleetkeel/keys/fleet-ca.crt',
        '--cluster-signing-key-file=/etc/fleetkeel/keys/fleet-ca.key',
        `--service-account-private-key-file=/etc/fleetkeel/keys/${KEY_FILES.serviceAccounts}`,
        '--kube-api-qps=200',
        '--kube-api-burst=400',
        '--feature-gates=WatchListClient=false',
        '--profiling=false',
        ...FLEET_CONTROLLER_MANAGER_ARGUMENTS,
      ],
      startupProbe: { httpGet, periodSeconds: 2, failureThreshold: 150, timeoutSeconds: 10 },
      livenessProbe: { httpGet, failureThreshold: 8, timeoutSeconds: 10 },
      resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '2Gi' } },
    },
  });
}

function apiServerArguments({ etcdReplicas, fleetApiserverArg }: Settings): string[] {
  const etcdServers = etcdMembers(etcdReplicas).map((member) => addressOf(member, PORTS.etcd));
  return [
    `--secure-port=${PORTS.api}`,
    '--advertise-address=$(POD_IP)',
    '--endpoint-reconciler-type=none',
    '--tls-cert-file=/etc/fleetkeel/tls/tls.crt',
    '--tls-private-key-file=/etc/fleetkeel/tls/tls.key',
    '--client-ca-file=/etc/fleetkeel/tls/ca.crt',
    '--authorization-mode=RBAC',
    `--etcd-servers=${etcdServers.join(',')}`,
    '--etcd-cafile=/etc/fleetkeel/etcd/ca.crt',
    '--etcd-certfile=/etc/fleetkeel/etcd/tls.crt',
    '--etcd-keyfile=/etc/fleetkeel/etcd/tls.key',
    `--encryption-provider-config=/etc/fleetkeel/keys/${KEY_FILES.encryption}`,
    `--service-account-key-file=/etc/fleetkeel/keys/${KEY_FILES.serviceAccounts}`,
    `--service-account-signing-key-file=/etc/fleetkeel/keys/${KEY_FILES.serviceAccounts}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-cluster-ip-range=10.96.0.0/12',
    '--allow-privileged=true',
    '--profiling=false',
    // Streaming lists need watch progress, which older versions of etcd lack.
    '--feature-gates=WatchList=false',
    '--shutdown-delay-duration=3s',
    '--shutdown-watch-termination-grace-period=2s',
    ...FLEET_API_SERVER_ARGUMENTS,
    // The kubelet would take $(NAME) for a variable.
    ...fleetApiserverArg.map((argument) => argument.replaceAll('$', () => '$$')),
  ];
}

function externalService(settings: Settings): Service {
  const { fleetEndpoint, fleetServiceType: type } = settings;
  const port = fleetEndpoint ? parseEndpoint(fleetEndpoint).port : DEFAULT_LOAD_BALANCER_PORT;
  // Any other port is that of a proxy in front of the nodes.
  const nodePort = port >= 30_000 && port <= 32_767 ? port : DEFAULT_NODE_PORT;
  return service(EXTERNAL_API, settings, {
    type,
    selector: selectorOf(API),
    ports: [
      {
        name: 'https',
        targetPort: 'https',
        ...(type === 'NodePort' ? { port: PORTS.api, nodePort } : { port }),
      },
    ],
  });
}

function controllersKubeconfig({ namespace }: Settings): ConfigMap {
  const cluster = {
    server: `https://${API}.${namespace}.svc:${PORTS.api}`,
    'certificate-authority': '/etc/fleetkeel/tls/ca.crt',
  };
  const user = {
    'client-certificate': '/etc/fleetkeel/tls/tls.crt',
    'client-key': '/etc/fleetkeel/tls/tls.key',
  };
  const kubeconfig = stringifyYaml({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'fleet',
    contexts: [{ name: 'fleet', context: { cluster: 'fleet', user: 'fleet' } }],
    clusters: [{ name: 'fleet', cluster }],
    users: [{ name: 'fleet', user }],
  });
  return { ...typeMeta(ConfigMap), metadata: metadataFor(CONTROLLERS, namespace), data: { kubeconfig } };
}

function replicasOf({ etcdReplicas }: Settings): number {
  return etcdReplicas > 1 ? 2 : 1;
}

function imageOf(program: string, { kubeImageRepository }: Settings): string {
  return `${kubeImageRepository}/${program}:v${FLEET_KUBERNETES_VERSION}`;
}
